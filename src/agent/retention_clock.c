#include "agent/retention_clock.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "os/os.h"

#define LINE_FORMAT "%s %" PRIu64 "\n"

enum {
    MAX_LINE = 512,
    MAX_STALE_LINES = 64,
};

static void read_line(char *line, struct retention_history *history)
{
    char *space = strrchr(line, ' ');
    if (!space || space == line)
        return;
    char *end;
    uint64_t time = strtoull(space + 1, &end, 10);
    *space = 0;
    if (*end == '\n' && time < INT64_MAX &&
        intern_string(&history->names, line) > history->times.count)
        array_push(&history->times, time);
}

void retention_clock_init(struct retention_clock *clock, char *path,
                          struct retention_history *history)
{
    *clock = (struct retention_clock){.path = path};
    *history = (struct retention_history){.exists = os_file_exists(path)};
    AUTO_FCLOSE FILE *file = NULL;
    if (os_file_status(path, &(struct file_status){0}))
        error_free(os_file_open(path, &file));
    for (char line[MAX_LINE]; file && fgets(line, sizeof(line), file);)
        read_line(line, history);
}

static void close_file(struct retention_clock *clock)
{
    os_file_close_pointer(&clock->file);
    clock->file = NULL;
}

void retention_clock_deinit(struct retention_clock *clock)
{
    close_file(clock);
    free(clock->path);
}

bool retention_history_find(const struct retention_history *history, const char *name,
                            uint64_t *time)
{
    uint32_t number = intern_find(&history->names, name);
    if (number)
        *time = history->times.items[number - 1];
    return number;
}

void retention_history_deinit(struct retention_history *history)
{
    intern_deinit(&history->names);
    array_deinit(&history->times);
}

void retention_clock_set(struct retention_clock *clock, uint64_t time)
{
    clock->offset = time - os_monotonic_time();
}

uint64_t retention_clock_now(const struct retention_clock *clock)
{
    return os_monotonic_time() + clock->offset;
}

static bool write_text(struct retention_clock *clock, const struct buffer *text)
{
    if (clock->file && text->size && fwrite(text->bytes, 1, text->size, clock->file) != text->size)
        close_file(clock);
    return clock->file;
}

bool retention_clock_append(struct retention_clock *clock, struct retention_stamp stamp,
                            size_t live_count)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, LINE_FORMAT, stamp.name, stamp.time);
    return write_text(clock, &line) && ++clock->line_count <= 2 * live_count + MAX_STALE_LINES;
}

void retention_clock_replace(struct retention_clock *clock, const retention_stamps *stamps)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    array_each (stamp, stamps)
        buffer_format(&text, LINE_FORMAT, stamp->name, stamp->time);
    close_file(clock);
    clock->line_count = stamps->count;
    AUTO_FREE char *fresh = heap_format("%s.new", clock->path);
    error_free(os_file_create_private(fresh, true, &clock->file));
    struct error *error = write_text(clock, &text) ? os_file_rename(fresh, clock->path) : NULL;
    if (error)
        close_file(clock);
    error_free(error);
    if (!clock->file)
        os_file_remove(fresh);
}
