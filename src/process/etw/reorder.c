#include "process/etw/reorder.h"

#include "format/etl/etw_provider.h"
#include "process/etw/consumer.h"

enum {
    MAX_HELD_BYTES = 64 << 20, /* past that, the window shrinks */
    /* Event types of the MOF classes Thread_V2 and FileIo. A thread's name is SetName, in
     * microsoft/perfview's KernelTraceEventParser.cs. */
    LAST_THREAD_LIFE_OPCODE = 4,
    THREAD_NAME_OPCODE = 72,
    LAST_FILE_NAME_OPCODE = 36,
};

struct entry {
    uint64_t ticks;
    uint64_t number; /* in the order of arrival */
    const uint8_t *bytes;
    size_t size;
};

typedef ARRAY(struct entry) entry_list;

struct etw_reorder_run {
    struct buffer batch;
    entry_list entries; /* sorted */
    size_t next;
    uint64_t newest_ticks;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *one = left;
    const struct entry *other = right;
    return one->ticks != other->ticks ? COMPARE(one->ticks, other->ticks)
                                      : COMPARE(one->number, other->number);
}

/* Most are in order already. */
static void sort(entry_list *entries)
{
    for (size_t index = 1; index < entries->count; index++) {
        if (entries->items[index].ticks < entries->items[index - 1].ticks) {
            qsort(entries->items, entries->count, sizeof(struct entry), compare_entries);
            return;
        }
    }
}

/* Whether later records depend on it. Such a record is kept even when it is late. */
static bool describes_state(const struct etw_record *record)
{
    switch (etw_provider_of(record)) {
    case ETW_PERF_INFO:
    case ETW_STACK_WALK:
    case ETW_DISK_IO:
        return false;
    case ETW_THREAD:
        return record->opcode <= LAST_THREAD_LIFE_OPCODE || record->opcode == THREAD_NAME_OPCODE;
    case ETW_FILE_IO:
        return record->opcode <= LAST_FILE_NAME_OPCODE;
    default:
        return true;
    }
}

/* False if the record is to be dropped. */
static bool admit(struct etw_reorder *self, struct etw_record *record, uint64_t now)
{
    struct event_order *order = &self->order;
    order->events++;
    if (record->timestamp < self->newest_ticks) {
        order->unordered++;
        order->max_lag =
            MAX(order->max_lag, api_time_of_ticks(self->newest_ticks - record->timestamp));
    }
    self->newest_ticks = MAX(self->newest_ticks, MIN(record->timestamp, now));
    if (record->timestamp >= self->released_ticks)
        return true;
    order->late++;
    self->late_ticks = MIN(self->late_ticks ?: UINT64_MAX, record->timestamp);
    record->timestamp = self->released_ticks;
    return describes_state(record);
}

static void hold(struct etw_reorder *self, struct buffer batch, uint64_t now)
{
    struct etw_reorder_run run = {.batch = batch};
    struct cursor rest = cursor_over(batch.bytes, batch.size);
    uint8_t *bytes = batch.bytes;
    for (struct etw_record record; etw_batch_next(&rest, &record);) {
        size_t size = sizeof(record) + record.size;
        if (admit(self, &record, now)) {
            memcpy(bytes, &record, sizeof(record));
            array_push(&run.entries,
                       (struct entry){record.timestamp, self->order.events, bytes, size});
            /* Releasing up to a time in the future would make all later records late. */
            run.newest_ticks = MAX(run.newest_ticks, MIN(record.timestamp, now));
        }
        bytes += size;
    }
    sort(&run.entries);
    array_push(&self->runs, run);
    self->held_bytes += batch.size;
    self->arrival_ticks = now;
}

/* Records up to this time may be released. It follows the records' own timestamps, since we may be
 * reading a backlog, and advances with the clock while none arrive. */
static uint64_t find_horizon(const struct etw_reorder *self, uint64_t now)
{
    uint64_t window = etw_live_clock().ticks_per_second * (ETW_REORDER_WINDOW / MILLISECOND) / 1000;
    uint64_t reached = self->newest_ticks + (now - self->arrival_ticks);
    uint64_t horizon = reached - MIN(reached, window);
    size_t held = self->held_bytes;
    for (const struct etw_reorder_run *run = self->runs.items; held > MAX_HELD_BYTES; run++) {
        horizon = MAX(horizon, run->newest_ticks);
        held -= run->batch.size;
    }
    return horizon;
}

static void run_deinit(struct etw_reorder_run *run)
{
    buffer_deinit(&run->batch);
    array_deinit(&run->entries);
}

static void release(struct etw_reorder *self, uint64_t horizon, struct buffer *batch)
{
    AUTO_ARRAY entry_list due = {0};
    array_each (run, &self->runs) {
        while (run->next < run->entries.count && run->entries.items[run->next].ticks <= horizon)
            array_push(&due, run->entries.items[run->next++]);
    }
    sort(&due);
    array_each (entry, &due) {
        buffer_append(batch, entry->bytes, entry->size);
        self->released_ticks = entry->ticks;
    }
    size_t kept = 0;
    array_each (run, &self->runs) {
        if (run->next < run->entries.count) {
            self->runs.items[kept++] = *run;
            continue;
        }
        self->held_bytes -= run->batch.size;
        run_deinit(run);
    }
    self->runs.count = kept;
}

void etw_reorder_pass(struct etw_reorder *self, struct buffer *batch, bool is_last)
{
    uint64_t now = etw_live_ticks();
    self->late_ticks = 0;
    if (batch->size) {
        hold(self, *batch, now);
        *batch = (struct buffer){0};
    }
    release(self, is_last ? UINT64_MAX : find_horizon(self, now), batch);
}

void etw_reorder_deinit(struct etw_reorder *self)
{
    array_each (run, &self->runs)
        run_deinit(run);
    array_deinit(&self->runs);
}
