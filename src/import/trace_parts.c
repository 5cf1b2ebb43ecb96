#include "import/trace_parts.h"

#include <inttypes.h>
#include <string.h>

#include "base/timestamp.h"
#include "format/etl/events/etw_gaps.h"
#include "os/os.h"

/* Setting the clock moves the time of the boot, which Windows has only to the second. */
#define BOOT_TIME_SLACK (SECOND / 2)

/* PerfView starts the session for its rundown after it has stopped the others. A merged
 * file is a whole trace, and follows no pause. */
#define MAX_PAUSE (120 * SECOND)

static const struct etl_header *header_of(const struct trace_part *part)
{
    return etl_file_header(part->file);
}

static uint64_t start_of(const struct trace_part *part)
{
    return header_of(part)->wall_clock.origin_time;
}

static char *describe_boot(const struct trace_part *part)
{
    const struct etl_header *header = header_of(part);
    return heap_format("%s: Windows build %" PRIu32 " with %" PRIu32 " CPUs, booted at %s",
                       part->name, header->build, header->cpu_count,
                       timestamp_local(header->boot_time).text);
}

static struct error *check_boot(const struct trace_part *part, const struct trace_part *first)
{
    const struct etl_header *one = header_of(part);
    const struct etl_header *other = header_of(first);
    uint64_t apart = MAX(one->boot_time, other->boot_time) - MIN(one->boot_time, other->boot_time);
    if (one->build == other->build && one->cpu_count == other->cpu_count && apart < BOOT_TIME_SLACK)
        return NULL;
    AUTO_FREE char *first_boot = describe_boot(first);
    AUTO_FREE char *own_boot = describe_boot(part);
    struct error *error = error_new("%s is from another machine, or another boot", part->name);
    return error_add(error_add(error, "%s", first_boot), "%s", own_boot);
}

static int compare_starts(const void *first, const void *second)
{
    const struct trace_part *a = first;
    const struct trace_part *b = second;
    return COMPARE(start_of(a), start_of(b)) ?: strcmp(a->name, b->name);
}

/* The parts are in order. Gives the first and the last start of those that follow each other
 * without a long pause, `anchor` among them. */
static struct etw_time_range find_chain(const trace_parts *parts, const struct trace_part *anchor)
{
    struct etw_time_range starts = {0};
    uint64_t end = 0;
    array_each (part, parts) {
        uint64_t pause = start_of(part) - MIN(end, start_of(part));
        if (pause > (header_of(part)->is_merged ? 0 : MAX_PAUSE)) {
            if (start_of(part) > start_of(anchor))
                break;
            starts.start = start_of(part);
        }
        starts.end = start_of(part);
        end = MAX(end, header_of(part)->end_time ?: UINT64_MAX);
    }
    return starts;
}

static struct error *check_time(const struct trace_part *part, const struct trace_part *first,
                                struct etw_time_range starts)
{
    if (start_of(part) >= starts.start && start_of(part) <= starts.end)
        return NULL;
    return error_new("%s is another trace: it starts at %s, and %s at %s", part->name,
                     timestamp_local(start_of(part)).text, first->name,
                     timestamp_local(start_of(first)).text);
}

/* Removes an optional part that does not belong, and steps over one that does. */
static struct error *keep_or_drop(trace_parts *parts, size_t *index, struct error *mismatch,
                                  struct log *log)
{
    struct trace_part *part = &parts->items[*index];
    *index += !mismatch;
    if (!mismatch)
        return NULL;
    if (!part->is_optional)
        return error_add(mismatch, "import each trace by itself");
    log_warning(log, "%s, so it is left out", mismatch->lines.items[0]);
    error_free(mismatch);
    trace_part_deinit(part);
    memmove(part, part + 1, (--parts->count - *index) * sizeof(*part));
    return NULL;
}

struct error *trace_parts_check(trace_parts *parts, struct log *log)
{
    const struct trace_part first = parts->items[0];
    for (size_t index = 0; index < parts->count;)
        TRY(keep_or_drop(parts, &index, check_boot(&parts->items[index], &first), log));
    array_sort(parts, compare_starts);
    struct etw_time_range starts = find_chain(parts, &first);
    for (size_t index = 0; index < parts->count;)
        TRY(keep_or_drop(parts, &index, check_time(&parts->items[index], &first, starts), log));
    return NULL;
}

void trace_part_deinit(struct trace_part *part)
{
    etl_file_close(part->file);
    os_file_close_pointer(&part->stream);
    free(part->name);
}
