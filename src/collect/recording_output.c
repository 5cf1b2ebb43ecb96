#include "collect/recording_output.h"

#include <errno.h>

#include "os/os.h"

enum {
    RESERVE_PARTS = 8,
    NAME_RESERVE_PARTS = 12,
};

struct recording_writer *recording_output_lock(struct recording_output *output)
{
    pthread_mutex_lock(&output->lock);
    return output->file.writer;
}

void recording_output_unlock(struct recording_output *output)
{
    pthread_mutex_unlock(&output->lock);
}

uint64_t recording_output_time(const struct recording_output *output, uint64_t time)
{
    uint64_t total = time - MIN(time, output->origin) - pauses_before(&output->pauses, time);
    return total - MIN(total, output->earlier);
}

struct open_recording recording_output_rotate(struct recording_output *output, uint64_t time,
                                              size_t max_warnings)
{
    recording_output_lock(output);
    struct open_recording ended = output->file;
    output->file =
        (struct open_recording){recording_writer_create(), output_file_create(output->disk)};
    recording_writer_compress_on(output->file.writer, output->compressor);
    output->earlier += recording_output_time(output, time);
    output->max_warnings = max_warnings;
    recording_output_unlock(output);
    return ended;
}

void recording_output_pause(struct recording_output *output, uint64_t now)
{
    recording_output_lock(output);
    pauses_begin(&output->pauses, now);
    recording_output_unlock(output);
}

void recording_output_resume(struct recording_output *output, uint64_t now)
{
    struct recording_writer *writer = recording_output_lock(output);
    struct run_pause pause = {recording_output_time(output, now), pauses_end(&output->pauses, now)};
    AUTO_FREE char *message = heap_format("paused for %.3f s", (double)pause.length / SECOND);
    recording_writer_add_pause(writer, pause, message);
    recording_output_unlock(output);
}

static void write_log(struct log *log, enum log_level level, const char *message)
{
    struct recording_output *output = CONTAINER_OF(log, struct recording_output, log);
    struct recording_writer *writer = recording_output_lock(output);
    uint64_t time = output->origin ? recording_output_time(output, os_monotonic_time()) : 0;
    bool is_left_out = level == LOG_LEVEL_WARNING && output->max_warnings &&
                       ++output->warning_count > output->max_warnings;
    if (!is_left_out)
        recording_writer_add_log(writer, time, level, message);
    recording_output_unlock(output);
    /* An error also ends the collection, and is shown then. */
    if (level == LOG_LEVEL_WARNING && !is_left_out)
        output->console->write(output->console, level, message);
}

void recording_output_init(struct recording_output *output, struct log *console,
                           struct work_queue *disk)
{
    *output =
        (struct recording_output){.log = {write_log},
                                  .console = console,
                                  .disk = disk,
                                  .file = {recording_writer_create(), output_file_create(disk)}};
    pthread_mutex_init(&output->lock, NULL);
}

struct work_queue *recording_output_defer_compression(struct recording_output *output)
{
    output->compressor = work_queue_create_threadless();
    recording_writer_compress_on(recording_output_lock(output), output->compressor);
    recording_output_unlock(output);
    return output->compressor;
}

void recording_output_end_limit(struct recording_output *output)
{
    recording_output_lock(output);
    size_t left_out = output->warning_count - MIN(output->warning_count, output->max_warnings);
    output->max_warnings = output->warning_count = 0;
    recording_output_unlock(output);
    if (left_out)
        log_warning(&output->log,
                    "further warnings were left out: %zu; record a smaller target to see them",
                    left_out);
}

void recording_output_deinit(struct recording_output *output)
{
    recording_writer_destroy(output->file.writer);
    work_queue_destroy(output->compressor);
    output_file_destroy(output->file.output);
    pauses_deinit(&output->pauses);
    pthread_mutex_destroy(&output->lock);
}

static struct error *explain(struct error *error, const char *path)
{
    if (error->code == EEXIST) {
        error_wrap(error, "cannot write %s: it already exists", path);
        return error_add(error, "give --force to replace it, or choose another file with -o");
    }
    error_wrap(error, "cannot write %s", path);
    if (error->code == ERANGE)
        return error_add(error, "raise --max-size, or lower -F");
    if (error->code == ENOSPC || error->code == EFBIG)
        return error_add(error, "free some space, or choose a file on another disk with -o");
    return error_add(error,
                     "choose a folder that exists, has room and that you may write to, with -o");
}

struct error *recording_output_check_name(const char *path)
{
    bool is_taken = os_file_exists(path) && !os_is_folder(path);
    return is_taken ? explain(error_system(EEXIST, "creating it"), path) : NULL;
}

void recording_output_add_header(struct recording_output *output, struct run_header header)
{
    struct buffer bytes = {0};
    struct recording_writer *writer = recording_output_lock(output);
    output->origin = output->origin ?: os_monotonic_time();
    header.wall_time = header.wall_time ?: os_wall_time();
    recording_writer_limit(writer, output->max_bytes);
    struct error *error = recording_writer_begin(writer, &header, &bytes);
    recording_output_unlock(output);
    output_file_append(output->file.output, bytes, (struct output_totals){0}, error);
}

struct error *recording_output_begin(struct recording_output *output, const char *path,
                                     bool replace, struct run_header header)
{
    if (!output_file_path(output->file.output))
        output_file_open(output->file.output, path, replace);
    recording_output_add_header(output, header);
    work_queue_wait(output->disk);
    struct error *error = output_file_take_error(output->file.output);
    return error ? explain(error, path) : NULL;
}

void recording_output_discard(struct recording_output *output)
{
    output_file_remove(output->file.output);
}

uint64_t recording_output_size(struct recording_output *output)
{
    uint64_t size = recording_writer_size(recording_output_lock(output)).written;
    recording_output_unlock(output);
    return size;
}

/* Whether at most one of that many parts of the file is free. */
static bool reaches_reserve(struct recording_output *output, uint64_t parts, bool with_unflushed)
{
    if (!output->max_bytes)
        return false;
    struct recording_size size = recording_writer_size(recording_output_lock(output));
    recording_output_unlock(output);
    return size.written + (with_unflushed ? size.unflushed : 0) >=
           output->max_bytes - output->max_bytes / parts;
}

bool recording_output_is_filling(struct recording_output *output)
{
    return reaches_reserve(output, RESERVE_PARTS, true);
}

bool recording_output_is_full(struct recording_output *output)
{
    return reaches_reserve(output, RESERVE_PARTS, false);
}

bool recording_output_takes_samples(struct recording_output *output)
{
    if (!reaches_reserve(output, NAME_RESERVE_PARTS, true))
        return true;
    recording_writer_compress(recording_output_lock(output));
    recording_output_unlock(output);
    return !reaches_reserve(output, NAME_RESERVE_PARTS, true);
}

struct output_totals recording_output_flush(struct recording_output *output,
                                            struct open_recording *file,
                                            const struct run_progress *progress, bool last)
{
    struct buffer bytes = {0};
    recording_output_lock(output);
    struct error *error = recording_writer_flush(file->writer, progress, last, &bytes);
    struct output_totals totals = {progress->duration, progress->lost_time,
                                   recording_writer_size(file->writer).samples +
                                       progress->lost_samples};
    recording_output_unlock(output);
    output_file_append(file->output, bytes, totals, error);
    return totals;
}

struct error *recording_output_check(struct recording_output *output)
{
    struct output_file *file = output->file.output;
    struct error *error = output_file_take_error(file);
    if (!error)
        return NULL;
    error_add(error, "it holds the first %.1f s, which stackout report can read",
              (double)output_file_saved(file).duration / SECOND);
    return explain(error, output_file_path(file));
}
