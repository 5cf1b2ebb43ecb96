#include "collect/output_file.h"

#include <errno.h>
#include <pthread.h>

#include "os/os.h"

enum {
    MAX_BACKLOG_MEGABYTES = 64,
};

struct output_file {
    struct work_queue *queue;
    bool is_ended; /* for the thread that appends */
    /* For the queue: */
    char *path;
    FILE *stream;
    bool is_borrowed;
    bool has_failed;

    pthread_mutex_t lock; /* for what follows */
    struct error *error;
    struct output_totals saved;
};

struct queued_write {
    struct work work;
    struct output_file *file;
    struct buffer bytes;
    struct output_totals totals;
    struct error *error;
};

struct output_file *output_file_create(struct work_queue *queue)
{
    struct output_file *file = heap_allocate(1, sizeof(*file));
    *file = (struct output_file){queue, .lock = PTHREAD_MUTEX_INITIALIZER};
    return file;
}

void output_file_fail(struct output_file *file, struct error *error)
{
    if (!error || file->has_failed) {
        error_free(error);
        return;
    }
    file->has_failed = true;
    pthread_mutex_lock(&file->lock);
    file->error = error;
    pthread_mutex_unlock(&file->lock);
}

void output_file_open(struct output_file *file, const char *path, bool replace)
{
    file->path = heap_string(path);
    output_file_fail(file, os_file_create_private(path, replace, &file->stream));
}

void output_file_borrow(struct output_file *file, FILE *stream, const char *name)
{
    file->path = heap_string(name);
    file->stream = stream;
    file->is_borrowed = true;
}

const char *output_file_path(const struct output_file *file)
{
    return file->path;
}

void output_file_remove(struct output_file *file)
{
    if (!file->stream || file->is_borrowed)
        return;
    fclose(file->stream);
    file->stream = NULL;
    os_file_remove(file->path);
}

void output_file_destroy(struct output_file *file)
{
    if (!file)
        return;
    if (!file->is_borrowed)
        os_file_close_pointer(&file->stream);
    error_free(file->error);
    free(file->path);
    free(file);
}

static struct error *write_bytes(struct output_file *file, const struct queued_write *write)
{
    const struct buffer *bytes = &write->bytes;
    if (file->has_failed || !file->stream || !bytes->size)
        return NULL;
    errno = 0;
    if (fwrite(bytes->bytes, 1, bytes->size, file->stream) != bytes->size ||
        fflush(file->stream) != 0)
        return error_system(errno, "writing it");
    pthread_mutex_lock(&file->lock);
    file->saved = write->totals;
    pthread_mutex_unlock(&file->lock);
    return NULL;
}

static void run_write(struct work *work)
{
    struct queued_write *write = CONTAINER_OF(work, struct queued_write, work);
    output_file_fail(write->file, write_bytes(write->file, write));
    output_file_fail(write->file, write->error);
    buffer_deinit(&write->bytes);
}

void output_file_append(struct output_file *file, struct buffer bytes, struct output_totals totals,
                        struct error *error)
{
    if (file->is_ended) {
        buffer_deinit(&bytes);
        error_free(error);
        return;
    }
    if (!error && work_queue_backlog(file->queue) >> 20 >= MAX_BACKLOG_MEGABYTES) {
        buffer_deinit(&bytes);
        error = error_new("its disk stalled, and %d MB were waiting for it", MAX_BACKLOG_MEGABYTES);
    }
    file->is_ended = error;
    struct queued_write *write = heap_allocate(1, sizeof(*write));
    *write = (struct queued_write){
        {run_write, .size = sizeof(*write) + bytes.capacity}, file, bytes, totals, error};
    work_queue_add(file->queue, &write->work);
}

struct error *output_file_take_error(struct output_file *file)
{
    pthread_mutex_lock(&file->lock);
    struct error *error = file->error;
    file->error = NULL;
    pthread_mutex_unlock(&file->lock);
    return error;
}

struct output_totals output_file_saved(struct output_file *file)
{
    pthread_mutex_lock(&file->lock);
    struct output_totals saved = file->saved;
    pthread_mutex_unlock(&file->lock);
    return saved;
}
