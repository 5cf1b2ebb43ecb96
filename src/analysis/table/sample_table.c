#include "analysis/table/sample_table.h"

#include <string.h>
#include <strings.h>

#include "model/counter.h"
#include "recording/merge.h"

enum {
    /* Rows wait in a queue, and move through it in bursts: their slots are prefetched, then their
     * groups, and then they are added. So the cache and TLB misses of a burst overlap with each
     * other, and with the decoding of the next. */
    BURST_SIZE = 32,
    QUEUE_SIZE = 4 * BURST_SIZE,
    MAX_EVENTS = 256, /* each is a column of a view, and costs a pass over the stacks */
};

_Static_assert(sizeof(struct sample_attributes) == sizeof(uint64_t) + 8 * sizeof(uint32_t),
               "padded");

struct pending_row {
    struct sample_group group; /* with the cost that lies in the time ranges */
    struct sample_row row;
    struct metric *metric;
    uint64_t overlap; /* nanoseconds of its duration in the time ranges; 1 or 0 for an instant */
    uint32_t hash;
};

struct reader {
    struct sample_sink sink;
    const struct table_request *request;
    struct sample_table *table;
    ARRAY(struct metric *) by_kind[SAMPLE_KIND_COUNT];
    row_sinks *sinks; /* by a metric's number: those that want its rows */
    struct aggregation_key key;
    struct pending_row queue[QUEUE_SIZE]; /* a ring */
    size_t entered;
    size_t left;
    size_t pause_count; /* of those that the filter has been converted for */
    uint64_t time_sum;  /* of all metrics of time, so that no sum across them overflows unseen */
    const struct metric_declaration *overflowed;
};

static void add_stats(const struct pending_row *pending)
{
    struct metric *metric = pending->metric;
    const struct sample_row *row = &pending->row;
    if (row->group == metric->stats.count)
        array_push(&metric->stats, (struct group_stats){.first_time = row->time});
    struct group_stats *stats = &metric->stats.items[row->group];
    uint64_t length = row->is_polled ? 0 : row->duration;
    double count = length ? (double)row->value / (double)length : 0;
    stats->recorded_weight += row->value;
    stats->recorded_count += count;
    if (!pending->overlap)
        return;
    stats->count += count;
    stats->longest = MAX(stats->longest, MIN(length, pending->overlap));
    stats->bytes += row->bytes;
}

static inline void dequeue(struct reader *reader)
{
    struct pending_row *oldest = &reader->queue[reader->left++ % QUEUE_SIZE];
    struct metric *metric = oldest->metric;
    oldest->row.group = group_by_add(&metric->index, &metric->groups, &oldest->group, oldest->hash);
    if (metric_has(metric, METRIC_HAS_STATS))
        add_stats(oldest);
    const row_sinks *sinks = &reader->sinks[metric->number];
    for (size_t index = 0; index < sinks->count && oldest->overlap; index++)
        sinks->items[index]->on_row(sinks->items[index], metric, &oldest->row);
    if (oldest->overlap)
        return;
    array_each (sink, &reader->request->sinks_of_all_times) {
        if ((*sink)->wants(*sink, metric))
            (*sink)->on_row(*sink, metric, &oldest->row);
    }
}

/* The burst that entered last has the age 0. */
static struct pending_row *burst_at(struct reader *reader, size_t age)
{
    return &reader->queue[(reader->entered - (age + 1) * BURST_SIZE) % QUEUE_SIZE];
}

static void advance(struct reader *reader)
{
    const struct pending_row *rows = burst_at(reader, 0);
    for (size_t index = 0; index < BURST_SIZE; index++)
        group_by_prefetch_slot(&rows[index].metric->index, rows[index].hash);
    if (reader->entered - reader->left < (size_t)2 * BURST_SIZE)
        return;
    rows = burst_at(reader, 1);
    for (size_t index = 0; index < BURST_SIZE; index++)
        group_by_prefetch_group(&rows[index].metric->index, &rows[index].metric->groups,
                                rows[index].hash);
    while (reader->entered - reader->left > (size_t)2 * BURST_SIZE)
        dequeue(reader);
}

static void flush(struct reader *reader)
{
    while (reader->left < reader->entered)
        dequeue(reader);
}

static uint32_t intern_wait(struct sample_table *table, const struct sample *sample)
{
    struct sample_attributes attributes = {
        .address = sample->wait.address,
        .kind = sample->wait.kind,
        .variable = sample->variable,
        .object = intern_string(&table->texts, sample->wait.object),
        .device = intern_string(&table->texts, sample->wait.device),
        .waker = sample->waker,
    };
    return intern_bytes(&table->attributes, &attributes, sizeof(attributes));
}

static uint32_t intern_label(struct sample_table *table, const struct sample *sample)
{
    struct sample_attributes attributes = {.object = intern_string(&table->texts, sample->label),
                                           .count = sample->pause_count};
    return intern_bytes(&table->attributes, &attributes, sizeof(attributes));
}

static void note_first_sample(struct reader *reader, struct metric *metric)
{
    struct sample_table *table = reader->table;
    flush(reader);
    metric->is_present = true;
    table->keeps_threads =
        sample_table_has_waits(table) ||
        strcmp(table->recording.header.analysis, analysis_names[ANALYSIS_HOTSPOTS]) != 0;
    for (size_t number = 0; number < table->metric_count; number++) {
        reader->sinks[number].count = 0;
        array_each (sink, &reader->request->sinks) {
            if ((*sink)->wants(*sink, &table->metrics[number]))
                array_push(&reader->sinks[number], *sink);
        }
    }
}

static void add_to_total(struct reader *reader, struct metric *metric, struct cost cost)
{
    bool overflows = cost.weight > UINT64_MAX - metric->total.weight;
    if (metric_is_time(metric) && !metric_has(metric, METRIC_IS_AUXILIARY))
        overflows |= __builtin_add_overflow(reader->time_sum, cost.weight, &reader->time_sum);
    if (overflows)
        reader->overflowed = metric->declared;
    cost_add(&metric->total, cost);
}

/* Leaves the group with the part of the row's value that lies in the time ranges. */
static void apply_time_ranges(const struct reader *reader, const struct sample *sample,
                              struct pending_row *next)
{
    const struct filter *filter = reader->request->filter;
    if (!metric_has(next->metric, METRIC_HAS_DURATION)) {
        next->overlap = !filter->times.count || metric_has(next->metric, METRIC_IGNORES_TIME) ||
                        filter_keeps_time(filter, sample->time);
        return;
    }
    struct sample_row *row = &next->row;
    row->is_polled = !sample->wait.length;
    row->continues = sample->wait.flags & WAIT_CONTINUES;
    row->duration = sample->wait.length ?: MAX(sample->weight, 1);
    row->bytes = sample->wait.bytes;
    next->overlap = filter_overlap(filter, row->time, row->duration);
    /* A state may have begun long before the recording. It passes whole if the last moment does. */
    if (sample->kind == SAMPLE_THREAD_STATE && filter->times.count) {
        const struct sample_table *table = reader->table;
        uint64_t end = MAX(table->last_time, table->recording.progress.duration);
        next->overlap = filter_keeps_time(filter, end) ? row->duration : 0;
    }
    if (next->overlap < row->duration)
        next->group.cost =
            (struct cost){row->is_sample && next->overlap,
                          (uint64_t)((__uint128_t)row->value * next->overlap / row->duration)};
}

static void add_row(struct reader *reader, struct metric *metric, const struct sample *sample)
{
    struct sample_table *table = reader->table;
    const struct metric_declaration *declared = metric->declared;
    metric->flags |= sample->flags;
    if ((declared->traits & (METRIC_IS_SAMPLED | METRIC_HAS_DURATION)) &&
        !metric_has(metric, METRIC_IS_AUXILIARY) && sample->kind != SAMPLE_THREAD_STATE) {
        table->first_time = MIN(table->first_time, sample->time);
        table->last_time = MAX(table->last_time, sample->time);
    }
    struct pending_row *next = &reader->queue[reader->entered % QUEUE_SIZE];
    next->group = (struct sample_group){{metric_has(metric, METRIC_IS_SAMPLED), sample->weight},
                                        sample->thread,
                                        sample->stack,
                                        .end = (uint8_t)sample->end};
    if (declared->read && !declared->read(&table->recording, sample, &next->group))
        return;
    if (!metric->is_present)
        note_first_sample(reader, metric);
    struct cost cost = next->group.cost;
    if (cost_is_zero(cost))
        return;
    add_to_total(reader, metric, cost);
    next->metric = metric;
    next->row = (struct sample_row){.time = sample->time,
                                    .value = cost.weight,
                                    .metric = metric->number,
                                    .is_sample = cost.samples};
    apply_time_ranges(reader, sample, next);
    if (!next->overlap && !metric_has(metric, METRIC_HAS_STATS))
        return;
    if (metric_has(metric, METRIC_HAS_WAIT))
        next->group.attributes = intern_wait(table, sample);
    if (metric_has(metric, METRIC_HAS_LABEL))
        next->group.attributes = intern_label(table, sample);
    if (metric->number == METRIC_CPU) {
        next->row.own_thread = sample->thread;
        next->row.follows_preemption = sample->flags & CPU_FOLLOWS_PREEMPTION;
        if (!table->keeps_threads)
            aggregation_key_coarsen(&reader->key, &table->recording, &next->group);
    }

    next->hash = group_by_hash(&next->group);
    if (++reader->entered % BURST_SIZE == 0)
        advance(reader);
}

static struct metric *add_metric(struct reader *reader, const struct metric_declaration *declared,
                                 const char *name, const char *noun)
{
    struct sample_table *table = reader->table;
    struct metric *metric = &table->metrics[table->metric_count];
    *metric = (struct metric){declared, name, noun, .number = (uint16_t)table->metric_count++};
    metric->is_weighed =
        !table->weighed && declared->help && strcasecmp(name, reader->request->weighed) == 0;
    if (metric->is_weighed)
        table->weighed = metric;
    return metric;
}

static void add_event(struct reader *reader, const struct sample *sample)
{
    struct sample_table *table = reader->table;
    uint32_t number = intern_string(&table->event_names, sample->event);
    if (!number || number > MAX_EVENTS)
        return;
    if (number > table->events.count) {
        const char *name = intern_get(&table->event_names, number);
        add_metric(reader, &metric_of_events, name, name);
        table->events.count++;
    }
    add_row(reader, &table->events.items[number - 1], sample);
}

/* A pause is read before the samples that follow it, and moves no time that precedes it. So the
 * filter can be converted during the read. */
static void remove_new_pauses(struct reader *reader)
{
    struct sample_table *table = reader->table;
    struct filter *filter = reader->request->filter;
    for (; reader->pause_count < table->recording.pauses.count; reader->pause_count++) {
        struct run_pause pause = table->recording.pauses.items[reader->pause_count];
        if (!filter->times_include_pauses)
            continue;
        table->has_late_pause |= table->last_time > pause.time;
        filter_remove_pause(filter, pause);
    }
}

static void add_sample(struct sample_sink *sink, const struct sample *sample)
{
    struct reader *reader = CONTAINER_OF(sink, struct reader, sink);
    if (reader->pause_count < reader->table->recording.pauses.count)
        remove_new_pauses(reader);
    if (sample->kind == SAMPLE_EVENT)
        add_event(reader, sample);
    array_each (metric, &reader->by_kind[sample->kind])
        add_row(reader, *metric, sample);
}

static void add_load(struct sample_sink *sink, const struct cpu_load *load)
{
    struct reader *reader = CONTAINER_OF(sink, struct reader, sink);
    remove_new_pauses(reader);
    load_totals_add(&reader->table->load, load, reader->request->filter);
}

static size_t rank_of_event(const char *name)
{
    static const char *const first[] = {
        COUNTER_CYCLES,      COUNTER_INSTRUCTIONS, COUNTER_CACHE_MISSES, COUNTER_BRANCH_MISSES,
        COUNTER_PAGE_FAULTS, COUNTER_SWITCHES,     COUNTER_MIGRATIONS};
    size_t rank = 0;
    while (rank < COUNT_OF(first) && strcmp(first[rank], name) != 0)
        rank++;
    return rank;
}

static int compare_events(const void *left, const void *right)
{
    const struct metric *one = left;
    const struct metric *other = right;
    return COMPARE(rank_of_event(one->name), rank_of_event(other->name))
               ?: strcmp(one->name, other->name);
}

static void finish(struct reader *reader)
{
    struct sample_table *table = reader->table;
    flush(reader);
    remove_new_pauses(reader);
    array_sort(&table->events, compare_events);
    table->positions = heap_allocate(table->metric_count, sizeof(*table->positions));
    for (size_t position = 0; position < table->metric_count; position++) {
        struct metric *metric = &table->metrics[position];
        group_by_deinit(&metric->index);
        array_deinit(&reader->sinks[position]);
        table->positions[metric->number] = (uint16_t)position;
        if (metric->is_weighed)
            table->weighed = metric;
    }
    free(reader->sinks);
    aggregation_key_deinit(&reader->key);
    for (size_t kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
        array_deinit(&reader->by_kind[kind]);
}

struct error *sample_table_read(struct sample_table *table, const struct table_request *request)
{
    size_t declared_count = request->declarations.count;
    *table = (struct sample_table){
        .path = request->set->paths.items[0],
        .metrics = heap_allocate(declared_count + MAX_EVENTS, sizeof(*table->metrics)),
        .first_time = UINT64_MAX,
    };
    table->events.items = table->metrics + declared_count;
    struct reader reader = {
        {add_sample, add_load},
        request,
        table,
        .sinks = heap_allocate(declared_count + MAX_EVENTS, sizeof(row_sinks)),
        .key = {.aggregation = request->aggregation, .filter = request->filter}};
    array_each (declared, &request->declarations)
        array_push(&reader.by_kind[declared->kind],
                   add_metric(&reader, declared, declared->name, declared->noun));
    struct error *error = recording_set_read(request->set, &reader.sink, &table->recording);
    finish(&reader);
    TRY(error);
    /* An analysis would take several times the memory of the recording's tables. */
    if (table->recording.is_too_large)
        return error_add(error_new("cannot read %s: %s", table->path, table->recording.damage),
                         "stackout writes no such file; copy the original again");
    if (!reader.overflowed)
        return NULL;
    if (reader.overflowed->unit == UNIT_NANOSECONDS)
        return error_new("cannot read %s: its samples claim over 584 years of %s", table->path,
                         reader.overflowed->noun);
    return error_new("cannot read %s: its samples claim more %s than 64 bits hold", table->path,
                     reader.overflowed->noun);
}

void sample_table_deinit(struct sample_table *table)
{
    recording_deinit(&table->recording);
    for (size_t position = 0; position < table->metric_count; position++) {
        array_deinit(&table->metrics[position].groups);
        array_deinit(&table->metrics[position].stats);
    }
    free(table->metrics);
    free(table->positions);
    load_totals_deinit(&table->load);
    intern_deinit(&table->event_names);
    intern_deinit(&table->attributes);
    intern_deinit(&table->texts);
}

const struct sample_attributes *sample_table_attributes(const struct sample_table *table,
                                                        const struct sample_group *group)
{
    static const struct sample_attributes none;
    return group->attributes ? (const void *)intern_get(&table->attributes, group->attributes)
                             : &none;
}

const char *sample_table_text(const struct sample_table *table, uint32_t number)
{
    return number ? intern_get(&table->texts, number) : NULL;
}

uint64_t sample_table_kept_samples(const struct sample_table *table)
{
    return sample_table_on_cpu_metric(table)->total.samples +
           table->metrics[METRIC_WAIT].total.samples;
}
