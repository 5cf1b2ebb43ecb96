#include "format/etl/events/etw_gaps.h"

#include "format/etl/etw_record.h"

enum {
    /* A switch is logged a moment apart from the change of threads, so the sample at each end of a
     * slice may be of the neighbouring thread. */
    MAX_FOREIGN_SAMPLES = 2,
    MAX_INTERVALS = 1 << 20, /* past it, the last one grows */
};

struct etw_cpu {
    uint64_t confirmed;
    uint64_t last_record;
    uint64_t foreign_samples;
    uint32_t tid;
    bool is_seen;
    bool has_switched;
    bool was_silent; /* while it was busy */
    bool was_silent_in_loss;
};

void etw_gaps_deinit(struct etw_gaps *gaps)
{
    array_deinit(&gaps->gaps);
    array_deinit(&gaps->silences);
    array_deinit(&gaps->losses);
    array_deinit(&gaps->cpus);
}

/* Intervals come in the order of their ends. One that does not is stretched to keep that order. */
static void add_interval(etw_time_ranges *list, struct etw_time_range added)
{
    if (added.start >= added.end)
        return;
    while (list->count &&
           (list->items[list->count - 1].end >= added.start || list->count == MAX_INTERVALS)) {
        struct etw_time_range last = list->items[--list->count];
        added = (struct etw_time_range){MIN(added.start, last.start), MAX(added.end, last.end)};
    }
    array_push(list, added);
}

/* How many of the intervals have that edge at or before `ticks`. */
static size_t count_until(const etw_time_ranges *list, uint64_t ticks, bool by_end)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((by_end ? list->items[middle].end : list->items[middle].start) <= ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void widen(struct etw_time_range *hull, struct etw_time_range part,
                  struct etw_time_range time)
{
    part = (struct etw_time_range){MAX(part.start, time.start), MIN(part.end, time.end)};
    if (part.start >= part.end)
        return;
    hull->end = hull->start < hull->end ? MAX(hull->end, part.end) : part.end;
    hull->start = MIN(hull->start, part.start);
}

static void widen_by_list(struct etw_time_range *hull, const etw_time_ranges *list,
                          struct etw_time_range time)
{
    size_t first = count_until(list, time.start, true);
    size_t end = time.end ? count_until(list, time.end - 1, false) : 0;
    if (first < end)
        widen(hull, (struct etw_time_range){list->items[first].start, list->items[end - 1].end},
              time);
}

static bool overlaps_loss(const struct etw_gaps *self, struct etw_time_range time)
{
    struct etw_time_range hull = {time.end, time.end};
    widen_by_list(&hull, &self->losses, time);
    return hull.start < hull.end;
}

void etw_gaps_add_loss(struct etw_gaps *gaps, struct etw_time_range time)
{
    gaps->has_losses = true;
    add_interval(&gaps->losses, time);
}

/* The CPU as it is once a record of the thread has come from it. */
static struct etw_cpu advance(const struct etw_gaps *self, size_t number, uint32_t tid,
                              uint64_t ticks)
{
    struct etw_cpu cpu = {self->first_ticks, self->first_ticks, .tid = tid, .is_seen = true};
    if (number < self->cpus.count && self->cpus.items[number].is_seen)
        cpu = self->cpus.items[number];
    if (ticks > cpu.last_record && ticks - cpu.last_record > self->longest_silence) {
        cpu.was_silent |= cpu.tid != 0;
        cpu.was_silent_in_loss |=
            overlaps_loss(self, (struct etw_time_range){cpu.last_record, ticks});
    }
    cpu.last_record = MAX(cpu.last_record, ticks);
    return cpu;
}

static void store(struct etw_gaps *self, uint16_t number, struct etw_cpu cpu)
{
    while (self->cpus.count <= number)
        array_push(&self->cpus, (struct etw_cpu){0});
    self->cpus.items[number] = cpu;
    self->last_ticks = MAX(self->last_ticks, cpu.last_record);
}

void etw_gaps_add_sample(struct etw_gaps *gaps, uint16_t cpu, uint32_t tid, uint64_t ticks)
{
    gaps->has_samples = true;
    if (!gaps->has_switches)
        return;
    struct etw_cpu now = advance(gaps, cpu, tid, ticks);
    now.foreign_samples += tid != now.tid;
    if (!now.foreign_samples && !now.was_silent && !now.was_silent_in_loss)
        now.confirmed = now.last_record;
    store(gaps, cpu, now);
}

static bool silences_are_gaps(const struct etw_gaps *self)
{
    return self->has_losses && self->has_samples;
}

static bool lacks_switches(const struct etw_cpu *cpu, uint32_t tid)
{
    return (cpu->has_switched && cpu->tid != tid) || cpu->tid == ETW_UNKNOWN_THREAD ||
           cpu->foreign_samples > MAX_FOREIGN_SAMPLES || cpu->was_silent_in_loss;
}

struct etw_slice etw_gaps_slice(const struct etw_gaps *gaps, uint16_t cpu, uint32_t tid,
                                uint64_t ticks)
{
    struct etw_cpu now = advance(gaps, cpu, tid, ticks);
    bool has_gap = lacks_switches(&now, tid) || (now.was_silent && silences_are_gaps(gaps));
    return (struct etw_slice){now.tid, now.confirmed, has_gap};
}

static void end_slice(struct etw_gaps *self, size_t number, uint32_t tid, uint64_t ticks)
{
    if (self->is_complete)
        return;
    struct etw_cpu cpu = advance(self, number, tid, ticks);
    struct etw_time_range unconfirmed = {cpu.confirmed, ticks};
    if (lacks_switches(&cpu, tid)) {
        /* Compact switches end before the trace does, though nothing was dropped. */
        self->has_losses |= tid != ETW_UNKNOWN_THREAD;
        self->count++;
        add_interval(&self->gaps, unconfirmed);
    } else if (cpu.was_silent) {
        self->silence_count++;
        add_interval(&self->silences, unconfirmed);
    }
}

struct etw_slice etw_gaps_add_switch(struct etw_gaps *gaps, uint16_t cpu, uint32_t previous,
                                     uint32_t next, uint64_t ticks)
{
    if (!gaps->has_switches)
        gaps->first_ticks = ticks;
    gaps->has_switches = true;
    end_slice(gaps, cpu, previous, ticks);
    struct etw_slice slice = etw_gaps_slice(gaps, cpu, previous, ticks);
    store(gaps, cpu,
          (struct etw_cpu){ticks, ticks, .tid = next, .is_seen = true, .has_switched = true});
    return slice;
}

uint32_t etw_gaps_thread_on(const struct etw_gaps *gaps, uint16_t cpu)
{
    return cpu < gaps->cpus.count ? gaps->cpus.items[cpu].tid : 0;
}

void etw_gaps_finish(struct etw_gaps *gaps, uint64_t ticks)
{
    gaps->last_ticks = MAX(gaps->last_ticks, ticks);
    for (size_t number = 0; number < gaps->cpus.count; number++) {
        if (gaps->cpus.items[number].is_seen)
            end_slice(gaps, number, gaps->cpus.items[number].tid, gaps->last_ticks);
    }
    gaps->is_complete = true;
}

void etw_gaps_rewind(struct etw_gaps *gaps)
{
    gaps->cpus.count = 0;
    gaps->has_switches = false;
}

/* A gap is listed only when its slice ends, which may be after the waits that it overlaps are due.
 */
static void widen_by_open_slices(struct etw_time_range *hull, const struct etw_gaps *self,
                                 struct etw_time_range time)
{
    for (size_t number = 0; number < self->cpus.count; number++) {
        const struct etw_cpu *cpu = &self->cpus.items[number];
        if (cpu->is_seen && cpu->confirmed < time.end &&
            etw_gaps_slice(self, (uint16_t)number, cpu->tid, self->last_ticks).has_gap)
            widen(hull, (struct etw_time_range){cpu->confirmed, UINT64_MAX}, time);
    }
}

struct etw_time_range etw_gaps_within(const struct etw_gaps *gaps, struct etw_time_range time)
{
    struct etw_time_range hull = {time.end, time.end};
    if (!gaps->has_losses && !gaps->count)
        return hull;
    widen_by_list(&hull, &gaps->gaps, time);
    if (silences_are_gaps(gaps))
        widen_by_list(&hull, &gaps->silences, time);
    if (!gaps->is_complete)
        widen_by_open_slices(&hull, gaps, time);
    return hull;
}

uint64_t etw_gaps_count(const struct etw_gaps *gaps)
{
    return gaps->count + (silences_are_gaps(gaps) ? gaps->silence_count : 0);
}
