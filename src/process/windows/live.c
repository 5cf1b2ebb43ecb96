#include "process/windows/live.h"

#include <errno.h>
#include <pthread.h>

#include "base/glob.h"
#include "os/os.h"
#include "process/windows/exports.h"

struct image {
    uint64_t base;
    char *path;
};

struct windows_process {
    struct live_process process;
    struct remote remote;
    /* To list the images takes a call for each region of memory, and each runtime asks for several.
     * So a list serves for as long as it took to make. */
    pthread_mutex_t lock;
    ARRAY(struct image) images;
    uint64_t images_expire_at;
};

const struct remote *live_remote(struct live_process *process)
{
    return &CONTAINER_OF(process, struct windows_process, process)->remote;
}

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct live_process *process = CONTAINER_OF(memory, struct live_process, memory);
    return remote_read(live_remote(process), address, into, size) ? MEMORY_OK : MEMORY_UNREADABLE;
}

static void forget_images(struct windows_process *self)
{
    array_each (image, &self->images)
        free(image->path);
    array_deinit(&self->images);
}

static void close_process(struct live_process *process)
{
    struct windows_process *self = CONTAINER_OF(process, struct windows_process, process);
    forget_images(self);
    remote_close(&self->remote);
    free(process->name);
    free(process);
}

static void list_images(struct windows_process *self)
{
    uint64_t began = os_monotonic_time();
    if (began < self->images_expire_at)
        return;
    forget_images(self);
    for (struct image image = {0}; (image.path = remote_next_image(&self->remote, &image.base));)
        array_push(&self->images, image);
    uint64_t now = os_monotonic_time();
    self->images_expire_at = now + (now - began);
}

static char *find_image(struct live_process *process, const char *pattern, uint64_t *base)
{
    struct windows_process *self = CONTAINER_OF(process, struct windows_process, process);
    char *path = NULL;
    pthread_mutex_lock(&self->lock);
    list_images(self);
    array_each (image, &self->images) {
        if (!path && glob_matches(pattern, api_file_name(image->path), true)) {
            path = heap_string(image->path);
            *base = image->base;
        }
    }
    pthread_mutex_unlock(&self->lock);
    return path;
}

static char *find_library(struct live_process *process, const char *pattern)
{
    return find_image(process, pattern, &(uint64_t){0});
}

static struct error *find_exports(struct live_process *process, const char *pattern,
                                  const char *const *names, size_t count, uint64_t *addresses)
{
    uint64_t base = 0;
    AUTO_FREE char *path = find_image(process, pattern, &base);
    if (!path || !live_read(process, base, &(char){0}, 1))
        return error_system(ESRCH, "finding %s", pattern);
    if (!remote_find_exports(live_remote(process), base, names, count, addresses))
        return error_new("the exports of %s cannot be read", api_file_name(path));
    for (size_t index = 0; index < count; index++) {
        if (strcmp(names[index], LIVE_HEADERS) == 0)
            addresses[index] = base;
    }
    return NULL;
}

static uint64_t thread_progress(struct live_process *process, uint32_t tid)
{
    (void)process;
    AUTO_HANDLE HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, tid);
    return thread ? remote_thread_progress(thread) : 0;
}

/* Windows soon gives the id of a thread that has ended to another, in any process. */
static uint32_t outer_tid(struct live_process *process, uint32_t tid)
{
    return remote_has_thread(live_remote(process), tid) ? tid : 0;
}

static const struct live_operations operations = {.close = close_process,
                                                  .find_library = find_library,
                                                  .find_exports = find_exports,
                                                  .thread_progress = thread_progress,
                                                  .outer_tid = outer_tid};

struct error *live_open(uint32_t pid, struct live_process **process)
{
    struct remote remote;
    TRY(remote_open(pid, &remote));
    struct windows_process *self = heap_allocate(1, sizeof(*self));
    AUTO_FREE char *program = remote_program(&remote);
    char *name = heap_string(program ? api_file_name(program) : "");
    *self = (struct windows_process){
        {{.read = read_memory}, pid, pid, remote.word_size, name, .operations = &operations},
        .remote = remote};
    *process = &self->process;
    return NULL;
}
