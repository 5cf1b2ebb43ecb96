#include "collect/journal.h"

#include <errno.h>

#include "os/os.h"

enum {
    RESERVE_PARTS = 8,
    NAME_RESERVE_PARTS = 12,
};

struct recording_writer *journal_lock(struct journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    return journal->file.writer;
}

void journal_unlock(struct journal *journal)
{
    pthread_mutex_unlock(&journal->lock);
}

uint64_t journal_time(const struct journal *journal, uint64_t time)
{
    uint64_t total = time - LESSER(time, journal->origin) - pauses_before(&journal->pauses, time);
    return total - LESSER(total, journal->earlier);
}

struct journal_file journal_turn(struct journal *journal, uint64_t time, size_t most_warnings)
{
    journal_lock(journal);
    struct journal_file ended = journal->file;
    journal->file =
        (struct journal_file){recording_writer_create(), output_file_create(journal->disk)};
    journal->earlier += journal_time(journal, time);
    journal->most_warnings = most_warnings;
    journal_unlock(journal);
    return ended;
}

void journal_pause(struct journal *journal, uint64_t now)
{
    journal_lock(journal);
    pauses_begin(&journal->pauses, now);
    journal_unlock(journal);
}

void journal_resume(struct journal *journal, uint64_t now)
{
    struct recording_writer *writer = journal_lock(journal);
    struct run_pause pause = {journal_time(journal, now), pauses_end(&journal->pauses, now)};
    AUTO_FREE char *message = heap_format("paused for %.3f s", (double)pause.length / SECOND);
    recording_writer_add_pause(writer, pause, message);
    journal_unlock(journal);
}

static void write_log(struct log *log, enum log_level level, const char *message)
{
    struct journal *journal = CONTAINER_OF(log, struct journal, log);
    struct recording_writer *writer = journal_lock(journal);
    uint64_t time = journal->origin ? journal_time(journal, os_monotonic_time()) : 0;
    bool is_left_out = level == LOG_LEVEL_WARNING && journal->most_warnings &&
                       ++journal->warning_count > journal->most_warnings;
    if (!is_left_out)
        recording_writer_add_log(writer, time, level, message);
    journal_unlock(journal);
    /* An error also ends the collection, and is shown then. */
    if (level == LOG_LEVEL_WARNING && !is_left_out)
        journal->console->write(journal->console, level, message);
}

void journal_init(struct journal *journal, struct log *console, struct work_queue *disk)
{
    *journal = (struct journal){.log = {write_log},
                                .console = console,
                                .disk = disk,
                                .file = {recording_writer_create(), output_file_create(disk)}};
    pthread_mutex_init(&journal->lock, NULL);
}

void journal_end_limit(struct journal *journal)
{
    journal_lock(journal);
    size_t left_out =
        journal->warning_count - LESSER(journal->warning_count, journal->most_warnings);
    journal->most_warnings = journal->warning_count = 0;
    journal_unlock(journal);
    if (left_out)
        log_warning(&journal->log,
                    "further warnings were left out: %zu; record a smaller target to see them",
                    left_out);
}

void journal_deinit(struct journal *journal)
{
    recording_writer_destroy(journal->file.writer);
    output_file_destroy(journal->file.output);
    pauses_deinit(&journal->pauses);
    pthread_mutex_destroy(&journal->lock);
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

struct error *journal_check_name(const char *path)
{
    bool is_taken = os_file_exists(path) && !os_is_folder(path);
    return is_taken ? explain(error_system(EEXIST, "creating it"), path) : NULL;
}

void journal_add_header(struct journal *journal, struct run_header header)
{
    struct buffer bytes = {0};
    struct recording_writer *writer = journal_lock(journal);
    journal->origin = journal->origin ?: os_monotonic_time();
    header.wall_time = header.wall_time ?: os_wall_time();
    recording_writer_limit(writer, journal->most_bytes);
    struct error *error = recording_writer_begin(writer, &header, &bytes);
    journal_unlock(journal);
    output_file_append(journal->file.output, bytes, (struct output_totals){0}, error);
}

struct error *journal_begin(struct journal *journal, const char *path, bool replace,
                            struct run_header header)
{
    output_file_open(journal->file.output, path, replace);
    journal_add_header(journal, header);
    work_queue_wait(journal->disk);
    struct error *error = output_file_take_error(journal->file.output);
    return error ? explain(error, path) : NULL;
}

void journal_discard(struct journal *journal)
{
    output_file_remove(journal->file.output);
}

uint64_t journal_size(struct journal *journal)
{
    uint64_t size = recording_writer_size(journal_lock(journal)).written;
    journal_unlock(journal);
    return size;
}

/* Whether at most one of that many parts of the file is free. */
static bool reaches_reserve(struct journal *journal, uint64_t parts, bool with_unflushed)
{
    if (!journal->most_bytes)
        return false;
    struct recording_size size = recording_writer_size(journal_lock(journal));
    journal_unlock(journal);
    return size.written + (with_unflushed ? size.unflushed : 0) >=
           journal->most_bytes - journal->most_bytes / parts;
}

bool journal_is_filling(struct journal *journal)
{
    return reaches_reserve(journal, RESERVE_PARTS, true);
}

bool journal_is_full(struct journal *journal)
{
    return reaches_reserve(journal, RESERVE_PARTS, false);
}

bool journal_takes_samples(struct journal *journal)
{
    if (!reaches_reserve(journal, NAME_RESERVE_PARTS, true))
        return true;
    recording_writer_compress(journal_lock(journal));
    journal_unlock(journal);
    return !reaches_reserve(journal, NAME_RESERVE_PARTS, true);
}

struct output_totals journal_flush(struct journal *journal, struct journal_file *file,
                                   const struct run_progress *progress, bool last)
{
    struct buffer bytes = {0};
    journal_lock(journal);
    struct error *error = recording_writer_flush(file->writer, progress, last, &bytes);
    struct output_totals totals = {progress->duration, progress->lost_time,
                                   recording_writer_size(file->writer).samples +
                                       progress->lost_samples};
    journal_unlock(journal);
    output_file_append(file->output, bytes, totals, error);
    return totals;
}

struct error *journal_check(struct journal *journal)
{
    struct output_file *output = journal->file.output;
    struct error *error = output_file_take_error(output);
    if (!error)
        return NULL;
    error_add(error, "it holds the first %.1f s, which stackout report can read",
              (double)output_file_saved(output).duration / SECOND);
    return explain(error, output_file_path(output));
}
