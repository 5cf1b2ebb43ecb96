#include "recording/merge.h"

#include <string.h>

#include "os/os.h"
#include "recording/merged_tables.h"

/* An agent's files meet only as exactly as the two clocks agree. */
#define MIN_GAP (100 * MILLISECOND)

enum {
    MAX_MEBIBYTES = 768,
    MAX_LISTED = 3,
};

/* A stretch of a part between two of its pauses. */
struct stretch {
    uint64_t time;  /* of its start, on the part's clock */
    uint64_t start; /* these two are nanoseconds since 1970 */
    uint64_t zero;  /* the merge's, then */
};

struct merge {
    struct sample_sink sink;
    struct sample_sink *listener;
    struct recording_set *set;
    struct recording *whole;
    struct merged_tables tables;
    struct map logged;
    ARRAY(struct stretch) stretches; /* of the part at hand */
    bool has_begun;
    bool is_mixed; /* of several analyses */
    size_t taken_count;
    double wanted_time; /* of those parts, and the sampling periods in it */
    double wanted_periods;
    size_t damaged_count;
    const char *first_damage;
    /* Nanoseconds since 1970: */
    uint64_t covered; /* the latest end so far */
    uint64_t zero;    /* where the whole's clock would start, had it no pauses so far */
};

static void merge_deinit(struct merge *self)
{
    merged_tables_deinit(&self->tables);
    map_deinit(&self->logged);
    array_deinit(&self->stretches);
}

static uint64_t sum(uint64_t one, uint64_t other)
{
    return one + MIN(other, UINT64_MAX - one);
}

static bool is_full(const struct merge *self)
{
    return self->tables.cost >> 20 >= MAX_MEBIBYTES;
}

/* Takes a time of the part to the whole's clock. False if it is not wanted. */
static bool place(const struct merge *self, uint64_t *time)
{
    const struct stretch *stretch = self->stretches.items;
    for (size_t count = self->stretches.count; count > 1; count -= count / 2)
        stretch += stretch[count / 2].time <= *time ? count / 2 : 0;
    uint64_t wall_time = sum(stretch->start, *time - stretch->time);
    *time = wall_time - MIN(wall_time, stretch->zero);
    return wall_time >= self->set->since && (!self->set->until || wall_time < self->set->until);
}

static void on_sample(struct sample_sink *sink, const struct sample *own)
{
    struct merge *self = CONTAINER_OF(sink, struct merge, sink);
    struct sample sample = *own;
    bool is_of_every_analysis = sample.kind == SAMPLE_CPU || sample.kind == SAMPLE_CPU_CLOCK;
    if ((is_of_every_analysis || !self->is_mixed) && !is_full(self) && place(self, &sample.time) &&
        merged_tables_translate(&self->tables, &sample))
        self->listener->on_sample(self->listener, &sample);
}

/* Each of an agent's files repeats the warnings about its modules. */
static void add_to_log(struct merge *self, struct log_entry entry)
{
    entry.message = merged_tables_text(&self->tables, entry.message);
    if (map_get(&self->logged, (uintptr_t)entry.message, 0))
        return;
    map_put(&self->logged, (uintptr_t)entry.message, 0, true);
    array_push(&self->whole->log, entry);
}

static void add_share(struct merge *self, const struct steal_throttle *own, double wanted_part)
{
    struct steal_throttle *share = &self->whole->progress.share;
    struct merged_tables *tables = &self->tables;
    share->knows_stolen = own->knows_stolen && (share->knows_stolen || !self->taken_count);
    share->hypervisor = share->hypervisor ?: merged_tables_text(tables, own->hypervisor);
    share->stolen_note = share->stolen_note ?: merged_tables_text(tables, own->stolen_note);
    if (!share->quota_note || (own->has_quota && !share->has_quota))
        share->quota_note = merged_tables_text(tables, own->quota_note);
    share->has_quota |= own->has_quota;
    const uint64_t amounts[] = {own->stolen, own->wanted, own->throttled, own->periods,
                                own->throttled_periods};
    uint64_t *totals[] = {&share->stolen, &share->wanted, &share->throttled, &share->periods,
                          &share->throttled_periods};
    for (size_t index = 0; index < COUNT_OF(totals); index++)
        *totals[index] =
            sum(*totals[index], (uint64_t)((double)MIN(amounts[index], INT64_MAX) * wanted_part));
}

/* Each part's rate counts for as long as the part is wanted. */
static void add_rate(struct merge *self, const struct recording *own, uint64_t wanted_time)
{
    struct lowered_rate *rate = &self->whole->progress.rate;
    self->wanted_time += (double)wanted_time;
    self->wanted_periods += (double)wanted_time / (double)recording_mean_period(own);
    if (recording_max_period(own) > self->whole->header.period)
        rate->max_period = MAX(rate->max_period, recording_max_period(own));
    if (rate->max_period)
        rate->mean_period = (uint64_t)MIN(self->wanted_time / self->wanted_periods, 0x1p63);
}

static void extend_clock(struct merge *self, uint64_t from, uint64_t to)
{
    struct recording *whole = self->whole;
    if (!self->has_begun) {
        self->has_begun = true;
        whole->header.wall_time = self->zero = from;
    } else if (from > sum(self->covered, MIN_GAP)) {
        struct run_pause gap = {whole->progress.duration, from - self->covered};
        array_push(&whole->pauses, gap);
        whole->paused += gap.length;
        self->zero += gap.length;
    }
    self->covered = MAX(self->covered, to);
    whole->progress.duration = self->covered - self->zero;
}

/* Puts the part on the whole's clock, and gives how much of it is wanted. */
static uint64_t lay_out(struct merge *self, const struct recording *own)
{
    uint64_t wanted = 0;
    struct stretch stretch = {.start = own->header.wall_time};
    self->stretches.count = 0;
    for (size_t index = 0; index <= own->pauses.count; index++) {
        struct run_pause next = index < own->pauses.count
                                    ? own->pauses.items[index]
                                    : (struct run_pause){own->progress.duration, 0};
        next.time = MAX(next.time, stretch.time);
        uint64_t end = sum(stretch.start, next.time - stretch.time);
        uint64_t from = MAX(stretch.start, self->set->since);
        uint64_t to = MIN(end, self->set->until ?: UINT64_MAX);
        if (from < to) {
            extend_clock(self, from, to);
            wanted += to - from;
        }
        stretch.zero = self->has_begun ? self->zero : stretch.start;
        array_push(&self->stretches, stretch);
        stretch = (struct stretch){next.time, .start = sum(end, next.length)};
    }
    return wanted;
}

static void add_account(struct merge *self, const struct recording *own, const char *path,
                        uint64_t wanted_time)
{
    struct recording *whole = self->whole;
    whole->size += own->size;
    whole->progress.lost_samples = sum(whole->progress.lost_samples, own->progress.lost_samples);
    whole->progress.lost_history = sum(whole->progress.lost_history, own->progress.lost_history);
    whole->progress.lost_time = sum(whole->progress.lost_time, own->progress.lost_time);
    struct switch_gaps *gaps = &whole->progress.gaps;
    gaps->count = sum(gaps->count, own->progress.gaps.count);
    gaps->thread_time = sum(gaps->thread_time, own->progress.gaps.thread_time);
    if (wanted_time)
        add_share(self, &own->progress.share,
                  (double)wanted_time / (double)MAX(own->progress.duration, wanted_time));
    if (wanted_time)
        add_rate(self, own, wanted_time);
    self->taken_count += wanted_time > 0;
    array_each (logged, &own->log) {
        struct log_entry entry = *logged;
        if (place(self, &entry.time) || entry.level != LOG_LEVEL_INFO)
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
    add_account(self, &own, part->path, lay_out(self, &own));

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
    struct run_header *header = &self->whole->header;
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
    self->whole->damage = merged_tables_text(&self->tables, text ?: first);
}

struct error *merge_parts(struct recording_set *set, struct sample_sink *sink,
                          struct recording *recording)
{
    recording_init(recording);
    CLEANUP(merge_deinit)
    struct merge self = {{on_sample}, sink, set, recording, .tables.whole = recording};
    join_headers(&self);
    array_each (part, &set->parts) {
        struct error *error = add_part(&self, part);
        if (error)
            recording_set_note_fault(set, error);
        if (is_full(&self))
            return error_add(error_new("cannot merge so many distinct stacks: they would take "
                                       "over %d MiB",
                                       MAX_MEBIBYTES),
                             "choose fewer recordings with --since, --until or --host");
    }
    describe_damage(&self);
    return NULL;
}
