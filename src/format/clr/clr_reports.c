/* Event ids, payloads and values are those of src/coreclr/vm/ClrEtwAll.man in dotnet/runtime: the
 * templates GCStart_V1, GCEnd_V1, GCSuspendEE and Exception, and the maps GCReasonMap, GCTypeMap
 * and GCSuspendEEReasonMap.
 *
 * A thread logs a suspension's begin before it has the lock, and a restart's end after it has let
 * go, so those of two threads can overlap. The two events in between are in the lock's order. The
 * thread that restarts a background collection is not the one that suspended for it. */
#include "format/clr/clr_reports.h"

#include "base/utf16.h"
#include "model/gc.h"

enum {
    GC_START = 1,
    GC_END = 2,
    RESTART_END = 3,
    RESTART_BEGIN = 7,
    SUSPEND_END = 8,
    SUSPEND_BEGIN = 9,
    EXCEPTION_THROWN = 80,
};

enum {
    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_GC_PREPARATION = 6,
    TYPE_BACKGROUND = 1,
    MAX_GENERATION = 2,
};

enum {
    MAX_ENTRIES = 1 << 16,
    MAX_TYPE_BYTES = 1024,
};

struct suspension {
    uint64_t since;
    uint32_t reason;
    uint8_t generation;
    bool is_for_gc;
    bool has_start; /* of a collection, which gives the reason and the generation */
    bool is_background;
};

struct process {
    struct suspension current;
    uint64_t restarted_at;
    uint32_t background; /* the number of the background collection in progress, or 0 */
};

static void *find_or_add(struct map *map, uint32_t pid, uint64_t second, size_t size)
{
    void *item = map_get_pointer(map, pid, second);
    if (!item && map->count < MAX_ENTRIES) {
        item = heap_allocate(1, size);
        map_put_pointer(map, pid, second, item);
    }
    return item;
}

static void give_to_thread(struct clr_reports *self, const struct clr_record *record,
                           struct suspension suspension)
{
    struct suspension *held = find_or_add(&self->threads, record->pid, record->tid, sizeof(*held));
    if (held)
        *held = suspension;
}

static struct suspension take_from_thread(struct clr_reports *self, const struct clr_record *record)
{
    AUTO_FREE struct suspension *held = map_get_pointer(&self->threads, record->pid, record->tid);
    map_remove(&self->threads, record->pid, record->tid);
    return held ? *held : (struct suspension){0};
}

/* CLR 2 gives neither the generation nor the type. */
static void start_collection(struct process *process, struct cursor payload)
{
    uint32_t number = cursor_u32(&payload);
    uint32_t generation = cursor_u32(&payload);
    uint32_t reason = cursor_u32(&payload);
    bool is_background = cursor_u32(&payload) == TYPE_BACKGROUND;
    if (payload.failed || generation > MAX_GENERATION)
        return;
    struct suspension *current = &process->current;
    *current = (struct suspension){current->since,     reason, (uint8_t)generation,
                                   current->is_for_gc, true,   is_background};
    if (is_background)
        process->background = number;
}

static const char *describe(struct buffer *text, const struct suspension *suspension)
{
    static const char *const reasons[] = {
        "AllocSmall",        "Induced",
        "LowMemory",         "Empty",
        "AllocLarge",        "OutOfSpaceSOH",
        "OutOfSpaceLOH",     "InducedNotForced",
        "Internal",          "InducedLowMemory",
        "InducedCompacting", "LowMemoryHost",
        "PMFullGC",          "LowMemoryHostBlocking",
    };
    if (!suspension->has_start)
        return suspension->is_background ? "gen 2, background" : NULL;
    text->size = 0;
    buffer_format(text, "gen %u%s", suspension->generation,
                  suspension->is_background ? ", background" : "");
    if (suspension->reason < COUNT_OF(reasons))
        buffer_format(text, " (%s)", reasons[suspension->reason]);
    return buffer_string(text);
}

static struct clr_report begin_suspension(struct clr_reports *self, struct clr_record record)
{
    bool is_new = !map_get_pointer(&self->processes, record.pid, 0);
    struct process *process = find_or_add(&self->processes, record.pid, 0, sizeof(*process));
    if (!process)
        return (struct clr_report){0};
    /* It has 16 bits in CLR 2, and 32 later. */
    uint16_t reason = cursor_u16(&record.payload);
    bool is_preparation = reason == SUSPEND_FOR_GC_PREPARATION;
    give_to_thread(self, &record,
                   (struct suspension){record.time,
                                       .is_for_gc = is_preparation || reason == SUSPEND_FOR_GC,
                                       .is_background = is_preparation && process->background});
    return (struct clr_report){is_new ? CLR_REPORT_COLLECTOR : CLR_REPORT_NONE, record.time,
                               ".NET"};
}

static struct clr_report end_restart(struct clr_reports *self, struct process *process,
                                     const struct clr_record *record)
{
    struct suspension suspension = take_from_thread(self, record);
    uint64_t since = MAX(suspension.since, process->restarted_at);
    process->restarted_at = MAX(process->restarted_at, record->time);
    if (!suspension.is_for_gc || since >= record->time)
        return (struct clr_report){0};
    return (struct clr_report){CLR_REPORT_PAUSE, since, describe(&self->text, &suspension)};
}

/* The message that follows the type may hold the service's data, and is left unread. */
static struct clr_report read_exception(struct buffer *text, struct clr_record record)
{
    text->size = 0;
    utf16_append(&record.payload, text);
    bool has_type = !record.payload.failed && text->size && text->size <= MAX_TYPE_BYTES;
    return (struct clr_report){CLR_REPORT_EXCEPTION, record.time,
                               has_type ? buffer_string(text) : NULL};
}

struct clr_report clr_reports_read(struct clr_reports *reports, struct clr_record record)
{
    if (record.id == EXCEPTION_THROWN)
        return read_exception(&reports->text, record);
    if (record.id == SUSPEND_BEGIN)
        return begin_suspension(reports, record);
    struct process *process = map_get_pointer(&reports->processes, record.pid, 0);
    if (!process)
        return (struct clr_report){0};
    if (record.id == RESTART_END)
        return end_restart(reports, process, &record);
    if (record.id == SUSPEND_END) {
        process->current = take_from_thread(reports, &record);
    } else if (record.id == GC_START) {
        start_collection(process, record.payload);
    } else if (record.id == GC_END && cursor_u32(&record.payload) == process->background) {
        process->background = 0;
    } else if (record.id == RESTART_BEGIN) {
        give_to_thread(reports, &record, process->current);
        process->current = (struct suspension){0};
    }
    return (struct clr_report){0};
}

struct event clr_report_event(struct clr_report report, uint64_t time)
{
    if (report.kind == CLR_REPORT_EXCEPTION)
        return (struct event){EVENT_EXCEPTIONS, time, .exceptions = {1, report.label}};
    if (report.kind == CLR_REPORT_COLLECTOR)
        return (struct event){EVENT_GC_PAUSE, time,
                              .gc = {time, .flags = GC_IS_MARK, .label = report.label}};
    return (struct event){EVENT_GC_PAUSE, time,
                          .gc = {report.since, MAX(time - report.since, 1), .label = report.label}};
}

void clr_reports_forget(struct clr_reports *reports, uint32_t pid)
{
    free(map_get_pointer(&reports->processes, pid, 0));
    map_remove(&reports->processes, pid, 0);
}

void clr_reports_deinit(struct clr_reports *reports)
{
    map_each (entry, &reports->processes)
        free(entry->pointer);
    map_each (entry, &reports->threads)
        free(entry->pointer);
    map_deinit(&reports->processes);
    map_deinit(&reports->threads);
    buffer_deinit(&reports->text);
}
