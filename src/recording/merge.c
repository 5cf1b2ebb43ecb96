#include "recording/merge.h"

#include <string.h>

#include "model/gc.h"
#include "os/os.h"
#include "recording/merged_tables.h"

/* A shorter gap between two files is no pause: the wall clock and the monotonic clock drift that
 * much. */
#define MIN_GAP (100 * MILLISECOND)

enum {
    MAX_MEBIBYTES = 768,
    MAX_LISTED = 3,
};

/* A segment of a part between two of its pauses. */
struct segment {
    uint64_t time;  /* of its start, on the part's clock */
    uint64_t start; /* these two are nanoseconds since 1970 */
    uint64_t zero;  /* the merge's `zero` at that time */
};

struct merge {
    struct sample_sink sink;
    struct sample_sink *listener;
    struct recording_set *set;
    struct recording *merged;
    struct merged_tables tables;
    struct map logged;
    struct map last_starts; /* by host */
    /* Of the part at hand: */
    ARRAY(struct segment) segments;
    uint64_t part_end;  /* nanoseconds since 1970 */
    bool is_superseded; /* another of its host begins after it */
    bool has_begun;
    bool is_mixed; /* of several analyses */
    size_t taken_count;
    double wanted_time; /* of those parts, and the sampling periods in it */
    double wanted_periods;
    size_t damaged_count;
    const char *first_damage;
    /* Nanoseconds since 1970: */
    uint64_t covered; /* the latest end so far */
    uint64_t zero;    /* wall time less merged time, after the pauses so far */
};

static void merge_deinit(struct merge *self)
{
    merged_tables_deinit(&self->tables);
    map_deinit(&self->logged);
    map_deinit(&self->last_starts);
    array_deinit(&self->segments);
}

static bool is_full(const struct merge *self)
{
    return self->tables.cost >> 20 >= MAX_MEBIBYTES;
}

/* Converts a time of the part to the merged clock, and returns it as nanoseconds since 1970. */
static uint64_t convert_time(const struct merge *self, uint64_t *time)
{
    const struct segment *segment = self->segments.items;
    for (size_t count = self->segments.count; count > 1; count -= count / 2)
        segment += segment[count / 2].time <= *time ? count / 2 : 0;
    uint64_t wall_time = saturating_add(segment->start, *time - segment->time);
    *time = wall_time - MIN(wall_time, segment->zero);
    return wall_time;
}

static bool is_wanted(const struct merge *self, uint64_t wall_time)
{
    return wall_time >= self->set->since && (!self->set->until || wall_time < self->set->until);
}

/* Converts the time. False if it is outside --since and --until. */
static bool to_merged_time(const struct merge *self, uint64_t *time)
{
    return is_wanted(self, convert_time(self, time));
}

/* Keeps the part of the wait that lies within --since and --until. False if none does. */
static bool clip_wait(const struct merge *self, struct sample *sample)
{
    uint64_t length = sample->wait.length ?: MAX(sample->weight, 1);
    uint64_t start = convert_time(self, &sample->time);
    uint64_t from = MAX(start, self->set->since);
    uint64_t to = MIN(saturating_add(start, length), self->set->until ?: UINT64_MAX);
    if (from >= to)
        return false;
    sample->weight = (uint64_t)((__uint128_t)sample->weight * (to - from) / length);
    sample->wait.length = sample->wait.length ? to - from : 0;
    return true;
}

/* What was read of a wait at its part's end is out of date. */
static void supersede(struct sample *sample)
{
    if (sample->wait.flags & WAIT_HAS_OWNER)
        sample->waker = (struct waker){0};
    sample->wait.flags &=
        ~(unsigned)(WAIT_HAS_OWNER | WAIT_OWNER_EXITED | WAIT_PEER_WAITS | WAIT_HOLDS_LOCK);
    sample->wait.flags |= WAIT_IS_SUPERSEDED;
}

/* Moves the sample to the merged clock. False if the merged recording has no place for it. */
static bool place_sample(const struct merge *self, struct sample *sample)
{
    if (sample->kind == SAMPLE_THREAD_STATE) {
        convert_time(self, &sample->time);
        return !self->is_superseded && is_wanted(self, self->part_end - 1);
    }
    if (sample->kind == SAMPLE_WAIT) {
        if (self->is_superseded && sample->wait.flags & WAIT_UNFINISHED)
            supersede(sample);
        return clip_wait(self, sample);
    }
    /* A mark holds for the whole of its part, and so for any stretch of that. */
    return to_merged_time(self, &sample->time) ||
           (sample->kind == SAMPLE_GC_PAUSE && sample->flags & GC_IS_MARK);
}

static void on_sample(struct sample_sink *sink, const struct sample *own)
{
    struct merge *self = CONTAINER_OF(sink, struct merge, sink);
    struct sample sample = *own;
    bool is_of_every_analysis = sample.kind == SAMPLE_CPU || sample.kind == SAMPLE_CPU_CLOCK ||
                                sample_is_runtime_report(&sample);
    if ((is_of_every_analysis || !self->is_mixed) && !is_full(self) &&
        place_sample(self, &sample) && merged_tables_translate(&self->tables, &sample))
        self->listener->on_sample(self->listener, &sample);
}

static void on_load(struct sample_sink *sink, const struct cpu_load *own)
{
    struct merge *self = CONTAINER_OF(sink, struct merge, sink);
    struct cpu_load load = *own;
    if (self->listener->on_load && to_merged_time(self, &load.time))
        self->listener->on_load(self->listener, &load);
}

/* Each of an agent's files repeats the warnings about its modules. */
static void add_to_log(struct merge *self, struct log_entry entry)
{
    entry.message = merged_tables_text(&self->tables, entry.message);
    if (map_get(&self->logged, (uintptr_t)entry.message, 0))
        return;
    map_put(&self->logged, (uintptr_t)entry.message, 0, true);
    array_push(&self->merged->log, entry);
}

static void add_steal_throttle(struct merge *self, const struct steal_throttle *own,
                               double wanted_part)
{
    struct steal_throttle *taken = &self->merged->progress.steal_throttle;
    struct merged_tables *tables = &self->tables;
    taken->knows_stolen = own->knows_stolen && (taken->knows_stolen || !self->taken_count);
    taken->hypervisor = taken->hypervisor ?: merged_tables_text(tables, own->hypervisor);
    taken->stolen_note = taken->stolen_note ?: merged_tables_text(tables, own->stolen_note);
    if (!taken->quota_note || (own->has_quota && !taken->has_quota))
        taken->quota_note = merged_tables_text(tables, own->quota_note);
    taken->has_quota |= own->has_quota;
    const uint64_t amounts[] = {own->stolen, own->wanted, own->throttled, own->periods,
                                own->throttled_periods};
    uint64_t *totals[] = {&taken->stolen, &taken->wanted, &taken->throttled, &taken->periods,
                          &taken->throttled_periods};
    for (size_t index = 0; index < COUNT_OF(totals); index++)
        *totals[index] = saturating_add(
            *totals[index], (uint64_t)((double)MIN(amounts[index], INT64_MAX) * wanted_part));
}

/* Each part's rate counts for as long as the part is wanted. */
static void add_rate(struct merge *self, const struct recording *own, uint64_t wanted_time)
{
    struct lowered_rate *rate = &self->merged->progress.rate;
    self->wanted_time += (double)wanted_time;
    self->wanted_periods += (double)wanted_time / (double)recording_mean_period(own);
    if (recording_max_period(own) > self->merged->header.period)
        rate->max_period = MAX(rate->max_period, recording_max_period(own));
    if (rate->max_period)
        rate->mean_period = (uint64_t)MIN(self->wanted_time / self->wanted_periods, 0x1p63);
}

static void extend_clock(struct merge *self, uint64_t from, uint64_t to)
{
    struct recording *merged = self->merged;
    if (!self->has_begun) {
        self->has_begun = true;
        merged->header.wall_time = self->zero = from;
    } else if (from > saturating_add(self->covered, MIN_GAP)) {
        struct run_pause gap = {merged->progress.duration, from - self->covered};
        array_push(&merged->pauses, gap);
        merged->paused += gap.length;
        self->zero += gap.length;
    }
    self->covered = MAX(self->covered, to);
    merged->progress.duration = self->covered - self->zero;
}

/* Maps the part onto the merged clock. Returns how much of it is within --since and --until. */
static uint64_t lay_out(struct merge *self, const struct recording *own)
{
    uint64_t wanted = 0;
    struct segment segment = {.start = own->header.wall_time};
    self->segments.count = 0;
    for (size_t index = 0; index <= own->pauses.count; index++) {
        struct run_pause next = index < own->pauses.count
                                    ? own->pauses.items[index]
                                    : (struct run_pause){own->progress.duration, 0};
        next.time = MAX(next.time, segment.time);
        uint64_t end = saturating_add(segment.start, next.time - segment.time);
        uint64_t from = MAX(segment.start, self->set->since);
        uint64_t to = MIN(end, self->set->until ?: UINT64_MAX);
        if (from < to) {
            extend_clock(self, from, to);
            wanted += to - from;
        }
        segment.zero = self->has_begun ? self->zero : segment.start;
        array_push(&self->segments, segment);
        segment = (struct segment){next.time, .start = saturating_add(end, next.length)};
        self->part_end = end;
    }
    return wanted;
}

static void add_totals(struct merge *self, const struct recording *own, const char *path,
                       uint64_t wanted_time)
{
    struct recording *merged = self->merged;
    merged->size += own->size;
    merged->progress.lost_samples =
        saturating_add(merged->progress.lost_samples, own->progress.lost_samples);
    merged->progress.lost_history =
        saturating_add(merged->progress.lost_history, own->progress.lost_history);
    merged->progress.lost_time =
        saturating_add(merged->progress.lost_time, own->progress.lost_time);
    struct stack_limits *limits = &merged->progress.limits;
    limits->max_frames = MAX(limits->max_frames, own->progress.limits.max_frames);
    limits->max_stack = MAX(limits->max_stack, own->progress.limits.max_stack);
    limits->cut_copy = MAX(limits->cut_copy, own->progress.limits.cut_copy);
    struct switch_gaps *gaps = &merged->progress.gaps;
    gaps->count = saturating_add(gaps->count, own->progress.gaps.count);
    gaps->thread_time = saturating_add(gaps->thread_time, own->progress.gaps.thread_time);
    if (wanted_time)
        add_steal_throttle(self, &own->progress.steal_throttle,
                           (double)wanted_time / (double)MAX(own->progress.duration, wanted_time));
    if (wanted_time)
        add_rate(self, own, wanted_time);
    self->taken_count += wanted_time > 0;
    array_each (logged, &own->log) {
        struct log_entry entry = *logged;
        if (to_merged_time(self, &entry.time) || entry.level != LOG_LEVEL_INFO)
            add_to_log(self, entry);
    }
    if (own->damage && !recording_part_is_open(path) && !self->damaged_count++) {
        AUTO_FREE char *text = heap_format("in %s, %s", path, own->damage);
        self->first_damage = merged_tables_text(&self->tables, text);
    }
}

/* A frame's name may follow its samples, so the tables are read first. */
static struct error *add_part(struct merge *self, struct recording_part *part)
{
    CLEANUP(recording_deinit) struct recording own;
    TRY(recording_part_read(part->path, part->size, NULL, &own));
    part->size = own.size;
    add_totals(self, &own, part->path, lay_out(self, &own));
    uint64_t last_start = map_get(&self->last_starts, (uintptr_t)part->header.host, 0);
    self->is_superseded = last_start > part->header.wall_time &&
                          saturating_add(last_start, MIN_GAP) >= self->part_end;

    merged_tables_enter(&self->tables, &own);
    CLEANUP(recording_deinit) struct recording again;
    return recording_part_read(part->path, part->size, self->listener ? &self->sink : NULL, &again);
}

/* The distinct values of the header's text at that offset, such as "web1, web2 and 7 more". */
static const char *join(struct merge *self, size_t offset)
{
    CLEANUP(intern_deinit) struct intern_table values = {0};
    array_each (part, &self->set->parts)
        intern_string(&values, *(const char **)((char *)&part->header + offset));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    size_t count = values.entries.count;
    for (uint32_t number = 1; number <= MIN(count, MAX_LISTED); number++)
        buffer_format(&text, "%s%s", number > 1 ? ", " : "", intern_get(&values, number));
    if (count > MAX_LISTED)
        buffer_format(&text, " and %zu more", count - MAX_LISTED);
    return merged_tables_text(&self->tables, buffer_string(&text));
}

static void join_headers(struct merge *self)
{
    struct run_header *header = &self->merged->header;
    *header = (struct run_header){
        .wall_time = self->set->parts.items->header.wall_time,
        .period = UINT64_MAX,
        .host = join(self, offsetof(struct run_header, host)),
        .system = join(self, offsetof(struct run_header, system)),
        .producer = join(self, offsetof(struct run_header, producer)),
        .target = join(self, offsetof(struct run_header, target)),
        .engine = join(self, offsetof(struct run_header, engine)),
        .analysis = join(self, offsetof(struct run_header, analysis)),
    };
    array_each (part, &self->set->parts) {
        header->period = MIN(header->period, part->header.period);
        self->is_mixed |= strcmp(part->header.analysis, header->analysis) != 0;
    }
    if (!self->is_mixed)
        return;
    header->analysis = analysis_names[ANALYSIS_HOTSPOTS];
    add_to_log(self, (struct log_entry){0, LOG_LEVEL_WARNING,
                                        "the recordings are of different analyses, so only their "
                                        "CPU samples are merged"});
}

static void describe_damage(struct merge *self)
{
    size_t count = self->damaged_count + self->set->unreadable_count;
    if (!count)
        return;
    const char *first = self->set->first_fault ?: self->first_damage;
    AUTO_FREE char *text =
        count > 1 ? heap_format("of %zu such files, the first: %s", count, first) : NULL;
    self->merged->damage = merged_tables_text(&self->tables, text ?: first);
}

static struct error *merge_parts(struct recording_set *set, struct sample_sink *sink,
                                 struct recording *recording)
{
    recording_init(recording);
    CLEANUP(merge_deinit)
    struct merge self = {{on_sample, on_load}, sink, set, recording, .tables.merged = recording};
    join_headers(&self);
    stack_budget_set_analysis(&self.tables.budget, recording->header.analysis);
    array_each (part, &set->parts)
        map_put(&self.last_starts, (uintptr_t)part->header.host, 0, part->header.wall_time);
    array_each (part, &set->parts) {
        struct error *error = add_part(&self, part);
        if (error)
            recording_set_note_fault(set, error);
        if (is_full(&self))
            return error_add(
                error_new("cannot merge so many distinct threads and names: they would take "
                          "over %d MiB",
                          MAX_MEBIBYTES),
                "choose fewer recordings with --since, --until or --host");
    }
    describe_damage(&self);
    return NULL;
}

struct error *recording_set_read(struct recording_set *set, struct sample_sink *sink,
                                 struct recording *recording)
{
    if (set->stream)
        return recording_read_stream(set->stream, set->paths.items[0], sink, recording);
    AUTO_FREE char *located = recording_locate(set->paths.items[0]);
    if (set->paths.count == 1 && !set->hosts.count && !set->since && !set->until &&
        !os_is_folder(located))
        return recording_read(set->paths.items[0], sink, recording);
    *recording = (struct recording){0};
    TRY(recording_set_find_parts(set));
    return merge_parts(set, sink, recording);
}
