#include "runtime/dotnet/counters/gc_pauses.h"

#include <math.h>

#include "os/os.h"
#include "runtime/gc_report.h"

/* In microseconds. */
enum {
    /* A first collection of its kind shows only in a search, which reads about 400 KB. */
    MIN_SEARCH_INTERVAL = 40000,
    MAX_SEARCH_INTERVAL = 1000000,
    TOLERANCE = 2000,
};

enum {
    AGE_PER_SEARCH = 50,
    MAX_FAILURES = 40,
    MAX_PAUSES = 2 * GC_RECORD_COUNT + 1,
};

struct pause {
    uint64_t length;
    uint64_t start; /* 0 if it is not known */
    uint64_t count;
    uint64_t order; /* twice its collection's index, and one more for a second pause */
    const char *label;
    const struct gc_record *record;
};

/* The pauses between two readings. */
struct batch {
    struct pause items[MAX_PAUSES];
    size_t count;
    uint64_t left; /* of the total, which no item has yet */
    uint64_t background_time;
};

static uint64_t now_of(const struct gc_pauses *self)
{
    return live_now(self->host->process) / MICROSECOND;
}

static void emit(const struct gc_pauses *self, uint64_t end, struct gc_event pause)
{
    pause.since *= MICROSECOND;
    pause.weight *= MICROSECOND;
    gc_report_pause(self->host, end * MICROSECOND, pause);
}

static void mark(struct gc_pauses *self, const char *problem)
{
    self->is_marked = true;
    self->problem = problem;
    gc_report_collector(self->host, problem ?: ".NET", problem ? GC_IS_UNREADABLE : 0);
}

static uint64_t last_index(const struct gc_reading *reading)
{
    uint64_t last = 0;
    for (size_t index = 0; index < GC_RECORD_COUNT; index++)
        last = MAX(last, reading->records[index].index);
    return last;
}

static void add(struct batch *batch, const struct gc_record *record, size_t which)
{
    static const char *const labels[] = {"gen 0", "gen 1", "gen 2"};
    uint64_t length = record->pauses[which];
    if (!length || length > batch->left)
        return;
    batch->left -= length;
    batch->background_time += record->is_background ? length : 0;
    batch->items[batch->count++] = (struct pause){
        length, .count = 1, .order = 2 * record->index + which,
        .label = record->is_background ? "gen 2, background" : labels[record->generation],
        .record = record};
}

/* A background collection takes over the record of the last but one, and replaces each of its
 * pauses as that ends. A record that was just found may hold pauses that have been reported. */
static void add_recorded(const struct gc_pauses *self, const struct gc_reading *reading,
                         struct batch *batch)
{
    uint64_t reported = last_index(&self->reported);
    for (size_t index = 0; index < GC_RECORD_COUNT; index++) {
        const struct gc_record *record = &reading->records[index];
        if (record->is_whole && !record->is_background && record->index > reported)
            add(batch, record, 0);
    }
    for (size_t index = 0; index < GC_RECORD_COUNT; index++) {
        const struct gc_record *record = &reading->records[index];
        for (size_t which = 2; record->is_whole && record->is_background && which-- > 0;) {
            if (record->pauses[which] != self->reported.records[index].pauses[which])
                add(batch, record, which);
        }
    }
}

/* What is left belongs to collections whose records were replaced, or have not been found. */
static void add_rest(const struct gc_pauses *self, const struct gc_reading *reading,
                     struct batch *batch)
{
    uint64_t reported = last_index(&self->reported);
    uint64_t count = last_index(reading) - MIN(reported, last_index(reading));
    for (const struct pause *pause = batch->items; pause < batch->items + batch->count; pause++)
        count -= count && pause->order % 2 == 0 && pause->record->index > reported;
    if (batch->left)
        batch->items[batch->count++] =
            (struct pause){batch->left, .count = MAX(MIN(count, batch->left), 1)};
}

/* The record of the blocking collection that set the collector's last end, or NULL. In an old
 * process the percentage is too coarse to tell that alone. A collection at the start of a
 * background one is added to the total before the rest of that pause. */
static const struct gc_record *find_last_ended(const struct gc_pauses *self,
                                               const struct gc_reading *reading,
                                               uint64_t background_time)
{
    const struct gc_record *last = NULL;
    bool has_background_ended = false;
    for (size_t index = 0; index < GC_RECORD_COUNT; index++) {
        const struct gc_record *record = &reading->records[index];
        if (record->is_background)
            has_background_ended |=
                islessgreater(record->percentage, self->reported.records[index].percentage);
        else if (record->index > (last ? last->index : last_index(&self->reported)))
            last = record;
    }
    struct gc_times times = reading->times;
    if (!last || times.end - times.suspended == last->pauses[0])
        return last;
    struct gc_times earlier = times;
    earlier.total -= background_time;
    bool matches = gc_record_matches(last, times) || gc_record_matches(last, earlier);
    return matches && !has_background_ended ? last : NULL;
}

static struct pause *latest_unplaced(struct batch *batch)
{
    struct pause *latest = NULL;
    for (struct pause *pause = batch->items; pause < batch->items + batch->count; pause++) {
        if (!pause->start && pause->count == 1 && (!latest || pause->order > latest->order))
            latest = pause;
    }
    return latest;
}

/* Gives their starts to the pauses for which the collector still has a time. */
static void place(const struct gc_pauses *self, const struct gc_reading *reading,
                  struct batch *batch, uint64_t now)
{
    struct gc_times times = reading->times;
    const struct gc_record *last = find_last_ended(self, reading, batch->background_time);
    bool is_start_used = false;
    uint64_t next = 2 * (last_index(&self->reported) + 1);
    for (struct pause *pause = batch->items; pause < batch->items + batch->count; pause++) {
        if (last && pause->record == last)
            pause->start = times.end - MIN(times.end, pause->length);
        else if (self->first_start &&
                 (batch->count == 1 ? pause->count == 1 : pause->order == next))
            pause->start = self->first_start;
        is_start_used |= pause->start && pause->start + pause->length > times.suspended;
    }
    struct pause *latest = is_start_used ? NULL : latest_unplaced(batch);
    if (latest && (!latest->record || latest->record->is_background) &&
        (latest->record || batch->count == 1))
        latest->start = times.suspended;
    for (struct pause *pause = batch->items; pause < batch->items + batch->count; pause++) {
        uint64_t end = saturating_add(pause->start, pause->length);
        if (end > now + TOLERANCE || end + TOLERANCE < self->quiet_until)
            pause->start = 0;
    }
}

static void report(struct gc_pauses *self, const struct gc_reading *reading, uint64_t now)
{
    struct batch batch = {.left = reading->times.total - self->reported.times.total};
    /* No more time can have been paused than has passed, unless the variables are others. */
    if (batch.left > now - MIN(now, reading->times.process_start) + TOLERANCE)
        return;
    add_recorded(self, reading, &batch);
    add_rest(self, reading, &batch);
    place(self, reading, &batch, now);
    uint64_t from = self->first_start ?: self->quiet_until;
    for (const struct pause *pause = batch.items; pause < batch.items + batch.count; pause++) {
        struct gc_event event = {pause->start, pause->length,
                                 (uint32_t)MIN(pause->count, UINT32_MAX), .label = pause->label};
        uint64_t end = pause->start + pause->length;
        if (!pause->start) {
            end = now;
            event.since = MIN(from, now - MIN(now, pause->length));
            event.flags = GC_IS_SUM;
        } else {
            self->reported_until = MAX(self->reported_until, end);
        }
        emit(self, end, event);
    }
}

/* The first collection of a kind writes a record that has not been found. */
static bool may_lack_record(const struct gc_pauses *self, const struct gc_reading *reading)
{
    struct gc_times times = reading->times;
    if (self->variables.record_count == GC_RECORD_COUNT ||
        (times.total == self->reported.times.total && times.end == self->reported.times.end))
        return false;
    const struct gc_record *last = find_last_ended(self, reading, 0);
    return !last || (times.suspended < times.end && times.end - times.suspended != last->pauses[0]);
}

static bool is_half_written(const struct gc_pauses *self, const struct gc_reading *reading)
{
    for (size_t index = 0; index < self->variables.record_count; index++) {
        if (!reading->records[index].is_whole)
            return true;
    }
    return live_peek(self->host->process, self->variables.times.total, sizeof(uint64_t)) !=
           reading->times.total;
}

static void poll_times(struct gc_pauses *self, bool is_last)
{
    uint64_t began = now_of(self);
    struct gc_reading reading;
    if (!gc_variables_read(&self->variables, &reading))
        return;
    if (may_lack_record(self, &reading)) {
        gc_variables_search(&self->variables, NULL);
        if (!gc_variables_read(&self->variables, &reading))
            return;
    }
    bool has_paused = reading.times.total != self->reported.times.total;
    self->has_waited =
        has_paused && !self->has_waited && !is_last && is_half_written(self, &reading);
    if (self->has_waited)
        return;
    if (has_paused) {
        report(self, &reading, now_of(self));
        self->reported = reading;
    }
    for (size_t index = 0; index < GC_RECORD_COUNT; index++) {
        if (!self->reported.records[index].index && reading.records[index].is_background)
            self->reported.records[index] = reading.records[index];
        self->reported.records[index].percentage = reading.records[index].percentage;
    }
    self->reported.times.end = reading.times.end;
    self->quiet_until = began;
    uint64_t start = reading.times.suspended;
    bool is_new = start > MAX(self->reported_until, reading.times.end) && start <= began;
    self->first_start = is_new ? start : 0;
}

static void look_for_times(struct gc_pauses *self, bool is_last)
{
    uint64_t now = now_of(self);
    struct gc_reading reading;
    uint64_t reported = last_index(&self->reported);
    if (!gc_variables_read(&self->variables, &reading) ||
        (last_index(&reading) == reported && now < self->next_search && !is_last))
        return;
    uint64_t interval = (now - self->variables.first_time) / AGE_PER_SEARCH;
    self->next_search = now + MIN(MAX(interval, MIN_SEARCH_INTERVAL), MAX_SEARCH_INTERVAL);
    gc_variables_search(&self->variables, &self->reported.times);
    if (self->variables.times.total || !gc_variables_read(&self->variables, &reading))
        return;
    /* A background collection has its index from its start, and may run for long. */
    bool has_collected = false;
    for (size_t index = 0; index < GC_RECORD_COUNT; index++)
        has_collected |=
            !reading.records[index].is_background && reading.records[index].index > reported;
    if (last_index(&reading) == reported)
        self->quiet_until = now;
    if (has_collected && (++self->failures == MAX_FAILURES || is_last))
        mark(self, "the collector's times were not found in its memory");
}

void gc_pauses_init(struct gc_pauses *pauses, const struct runtime_host *host,
                    struct image_part variables)
{
    *pauses = (struct gc_pauses){.host = host};
    pauses->quiet_until = now_of(pauses);
    if (!gc_variables_init(&pauses->variables, host->process, variables) ||
        !gc_variables_read(&pauses->variables, &pauses->reported))
        pauses->problem = "the collector's variables cannot be read";
}

void gc_pauses_deinit(struct gc_pauses *pauses)
{
    gc_variables_deinit(&pauses->variables);
}

void gc_pauses_poll(struct gc_pauses *pauses, bool is_unknown_version, bool is_last)
{
    if (!pauses->is_marked)
        mark(pauses, pauses->problem);
    if (!pauses->problem && is_unknown_version && !pauses->variables.record_count)
        mark(pauses, "its version of .NET is not supported");
    if (!pauses->problem && !pauses->variables.times.total)
        look_for_times(pauses, is_last);
    if (!pauses->problem && pauses->variables.times.total)
        poll_times(pauses, is_last);
}
