#include "analysis/bursts/tick_log.h"

enum {
    MAX_STRIDE = 1 << 24,
    /* A sample that weighs this much more than the one before it includes stolen time. */
    MAX_GROWTH = 4,
};

static void join(struct logged_tick *into, const struct logged_tick *later)
{
    uint64_t weight = saturating_add(into->weight, later->weight);
    uint32_t gaps = into->gaps + later->gaps;
    *into = *later;
    into->weight = weight;
    into->gaps = gaps;
}

static void halve(struct tick_log *log)
{
    array_each (thread, &log->threads)
        thread->room = 0;
    size_t kept = 0;
    array_each (tick, &log->ticks) {
        struct logged_thread *thread = &log->threads.items[tick->thread];
        if (thread->room) {
            join(&log->ticks.items[thread->tick - 1], tick);
        } else {
            log->ticks.items[kept++] = *tick;
            thread->tick = (uint32_t)kept;
        }
        thread->room = thread->room ? 0 : log->stride;
    }
    log->ticks.count = kept;
    log->stride *= 2;
}

/* One missed tick is a gap, and a late one is not. Some engines poll instead, and weigh a sample by
 * the CPU time since the last, so that any time beyond its weight was spent off the CPU. */
static uint32_t max_quarters_of(const struct recording *recording)
{
    const char *engine = recording->header.engine;
    return strstr(engine, "suspend") || strstr(engine, "ptrace") ? 5 : 7;
}

static bool is_cpu_time(const struct row_sink *sink, const struct metric *metric)
{
    (void)sink;
    return metric->number == METRIC_CPU;
}

static void add_sample(struct row_sink *sink, const struct metric *metric,
                       const struct sample_row *row)
{
    struct tick_log *log = CONTAINER_OF(sink, struct tick_log, sink);
    if (!row->is_sample)
        return;
    while (log->threads.count <= row->own_thread)
        array_push(&log->threads, (struct logged_thread){0});
    struct logged_thread *thread = &log->threads.items[row->own_thread];
    const struct sample_group *group = &metric->groups.items[row->group];
    uint64_t usual = MIN(MAX(thread->last_weight, log->recording->header.period), UINT32_MAX);
    uint64_t weight = MIN(row->value, MAX_GROWTH * usual);
    log->max_quarters = log->max_quarters ?: max_quarters_of(log->recording);
    uint64_t interval = MAX(weight, log->recording->header.period);
    bool has_gap = thread->tick && !row->follows_preemption &&
                   row->time > saturating_add(thread->last_time, interval / 4 * log->max_quarters);
    struct logged_tick tick = {row->time,    weight,  row->own_thread,
                               group->stack, has_gap, group->end};
    thread->last_time = row->time;
    thread->last_weight = weight;
    thread->selected = group->thread;
    /* The limit on the stride is reached only by more threads than there is room for. */
    if (!thread->room && log->ticks.count == log->max_count && log->stride < MAX_STRIDE)
        halve(log);
    if (thread->room) {
        join(&log->ticks.items[thread->tick - 1], &tick);
        thread->room--;
    } else if (log->ticks.count < log->max_count) {
        array_push(&log->ticks, tick);
        thread->tick = (uint32_t)log->ticks.count;
        thread->room = log->stride - 1;
    }
}

void tick_log_init(struct tick_log *log, const struct recording *recording, size_t max_count)
{
    *log = (struct tick_log){{is_cpu_time, add_sample}, recording, max_count, .stride = 1};
}

void tick_log_deinit(struct tick_log *log)
{
    array_deinit(&log->ticks);
    array_deinit(&log->threads);
}
