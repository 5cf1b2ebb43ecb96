#include "analysis/waits/concurrency.h"

#include <string.h>

enum {
    POLLED_WINDOW_PERIODS = 8,
    MAX_TICKS = 1 << 20,
    BIN_PERIODS = 256, /* bins are long, so that few ticks straddle two */
};

typedef ARRAY(struct tick) ticks;

/* A thread begins or ceases to run. */
struct edge {
    uint64_t before_end; /* nanoseconds before the last sample, since it may precede time 0 */
    int change;
};

typedef ARRAY(struct edge) edges;

/* Consecutive stretches, over which the number of threads is averaged. */
struct window {
    uint64_t length;
    uint64_t cpu_time;
};

/* By a hash and not by a stride, with which a periodic program could alias. */
static bool keeps_bin(const struct tick_sampler *sampler, uint64_t time)
{
    uint64_t bin = time / sampler->table->recording.header.period / BIN_PERIODS;
    return !(map_mix(map_mix(bin + 1)) & sampler->skipped_bins);
}

static void drop_bins(struct tick_sampler *sampler)
{
    while (sampler->ticks.count > MAX_TICKS / 4 * 3 && sampler->skipped_bins < UINT32_MAX) {
        sampler->skipped_bins = sampler->skipped_bins * 2 + 1;
        size_t kept = 0;
        array_each (tick, &sampler->ticks) {
            if (keeps_bin(sampler, tick->time))
                sampler->ticks.items[kept++] = *tick;
        }
        sampler->ticks.count = kept;
    }
}

static bool has_ticks(const struct row_sink *sink, const struct metric *metric)
{
    return metric->number == METRIC_CPU &&
           CONTAINER_OF(sink, struct tick_sampler, sink)->table->keeps_threads;
}

static void add_tick(struct row_sink *sink, const struct metric *metric,
                     const struct sample_row *row)
{
    struct tick_sampler *sampler = CONTAINER_OF(sink, struct tick_sampler, sink);

    if (sampler->ticks.count == MAX_TICKS)
        drop_bins(sampler);
    const struct sample_group *group = &metric->groups.items[row->group];
    sampler->weight += row->value;
    if (sampler->ticks.count < MAX_TICKS && keeps_bin(sampler, row->time))
        array_push(&sampler->ticks,
                   (struct tick){row->time, row->value, group->thread, group->stack});
}

void tick_sampler_init(struct tick_sampler *sampler, const struct sample_table *table)
{
    *sampler = (struct tick_sampler){{has_ticks, add_tick}, .table = table};
}

void tick_sampler_deinit(struct tick_sampler *sampler)
{
    array_deinit(&sampler->ticks);
}

/* By thread, and then the latest first. */
static int compare_ticks(const void *left, const void *right)
{
    const struct tick *one = left;
    const struct tick *other = right;
    return COMPARE(one->thread, other->thread) ?: COMPARE(other->time, one->time);
}

static int compare_edges(const void *left, const void *right)
{
    return COMPARE(((const struct edge *)left)->before_end,
                   ((const struct edge *)right)->before_end);
}

/* A thread cannot run twice at once, so a stretch that would overlap its successor moves back. */
static edges edges_of(const ticks *sorted, uint64_t last_time)
{
    edges all = {0};
    for (size_t index = 0; index < sorted->count; index++) {
        const struct tick *tick = &sorted->items[index];
        uint64_t from = last_time - tick->time;
        if (index && tick[-1].thread == tick->thread)
            from = MAX(from, all.items[all.count - 1].before_end);
        array_push(&all, (struct edge){from, 1});
        array_push(&all, (struct edge){saturating_add(from, tick->weight), -1});
    }
    array_sort(&all, compare_edges);
    return all;
}

static void add_time(struct concurrency *concurrency, size_t threads, uint64_t time)
{
    while (time && concurrency->times.count <= threads)
        array_push(&concurrency->times, 0);
    if (time)
        concurrency->times.items[threads] += time;
}

/* A mean of 1.25 is two threads for a quarter of the window, and one for the rest. */
static void close_window(struct concurrency *concurrency, struct window *window)
{
    if (window->length) {
        uint64_t threads = window->cpu_time / window->length;
        uint64_t rest = window->cpu_time % window->length;
        add_time(concurrency, threads, window->length - rest);
        add_time(concurrency, threads + 1, rest);
    }
    *window = (struct window){0};
}

static void sweep(struct concurrency *concurrency, const edges *sorted, uint64_t window_length)
{
    struct window window = {0};
    int64_t threads = 0;
    for (size_t index = 0; index + 1 < sorted->count; index++) {
        const struct edge *edge = &sorted->items[index];
        uint64_t length = edge[1].before_end - edge->before_end;
        threads += edge->change;
        if (length >= window_length || window.length >= window_length)
            close_window(concurrency, &window);
        window.length += length;
        window.cpu_time += length * (uint64_t)threads;
    }
    close_window(concurrency, &window);
}

/* These engines visit all threads together and weigh each by its CPU time since the last round,
 * so threads that took turns on one CPU have stretches that end together. */
static uint64_t window_length_of(const struct recording *recording)
{
    const char *engine = recording->header.engine;
    if (!strstr(engine, "suspend") && !strstr(engine, "ptrace"))
        return 0;
    return POLLED_WINDOW_PERIODS *
           MIN(recording_mean_period(recording), UINT64_MAX / POLLED_WINDOW_PERIODS);
}

void concurrency_init(struct concurrency *concurrency, const struct profile *profile,
                      const struct filter *filter, const struct tick_sampler *sampler)
{
    const struct recording *recording = profile->recording;
    *concurrency = (struct concurrency){0};
    AUTO_ARRAY ticks passed = {0};
    uint64_t kept_weight = 0;
    array_each (tick, &sampler->ticks) {
        kept_weight += tick->weight;
        if (selection_keeps(&profile->selection, tick->thread, tick->stack))
            array_push(&passed, *tick);
    }
    array_sort(&passed, compare_ticks);
    AUTO_ARRAY edges sorted = edges_of(&passed, profile->table->last_time);
    sweep(concurrency, &sorted, window_length_of(recording));
    if (!concurrency->times.count)
        return;
    uint64_t busy = 0;
    for (size_t threads = 1; threads < concurrency->times.count; threads++) {
        uint64_t *time = &concurrency->times.items[threads];
        *time = (uint64_t)((__uint128_t)*time * sampler->weight / MAX(kept_weight, 1));
        busy += *time;
    }
    uint64_t duration = filter_overlap(filter, 0, recording->progress.duration);
    concurrency->total = MAX(duration, busy);
    concurrency->times.items[0] = concurrency->total - busy;
}

void concurrency_deinit(struct concurrency *concurrency)
{
    array_deinit(&concurrency->times);
}
