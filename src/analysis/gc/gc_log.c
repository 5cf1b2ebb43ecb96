#include "analysis/gc/gc_log.h"

enum {
    MAX_SAMPLES = 1 << 17,
    MAX_PAUSES_IN_RANGE = 64, /* past which a long range is judged by its start */
};

static bool wants_samples(const struct row_sink *sink, const struct metric *metric)
{
    return metric->number == METRIC_CPU &&
           sample_table_has_gc(CONTAINER_OF(sink, struct gc_log, sample_sink)->table);
}

static void halve_samples(struct gc_log *log)
{
    for (size_t index = 0; index < MAX_SAMPLES / 2; index++) {
        /* Threads take turns in the order of samples, so the choice must not alternate. */
        struct timed_sample kept = log->samples.items[2 * index + map_mix(index + 1) % 2];
        kept.value = saturating_add(kept.value, kept.value);
        log->samples.items[index] = kept;
    }
    log->samples.count = MAX_SAMPLES / 2;
    log->thinning++;
}

static void add_sample(struct row_sink *sink, const struct metric *metric,
                       const struct sample_row *row)
{
    struct gc_log *log = CONTAINER_OF(sink, struct gc_log, sample_sink);
    (void)metric;
    uint64_t factor = (uint64_t)1 << log->thinning;
    if (!row->is_sample || map_mix(++log->sample_count) % factor)
        return;
    array_push(&log->samples, (struct timed_sample){row->time, row->value * factor, row->group});
    if (log->samples.count == MAX_SAMPLES)
        halve_samples(log);
}

static void keep_all_times(struct wait_spans *spans, enum metric_id id,
                           struct table_request *request)
{
    wait_spans_init_uncut(spans, id);
    array_push(&request->sinks, &spans->sink);
    array_push(&request->sinks_of_all_times, &spans->sink);
}

void gc_log_attach(struct gc_log *log, const struct sample_table *table,
                   struct table_request *request)
{
    *log = (struct gc_log){.table = table, .sample_sink = {wants_samples, add_sample}};
    array_push(&request->sinks, &log->sample_sink);
    keep_all_times(&log->pause_rows, METRIC_GC_PAUSES, request);
    if (request->filter->times.count)
        keep_all_times(&log->waits, METRIC_WAIT, request);
}

static int compare_pauses(const void *left, const void *right)
{
    const struct gc_pause *one = left;
    const struct gc_pause *other = right;
    return COMPARE(one->pid, other->pid) ?: COMPARE(gc_pause_end(one), gc_pause_end(other))
               ?: COMPARE(one->group, other->group);
}

void gc_log_finish(struct gc_log *log)
{
    array_each (row, &log->pause_rows.rows) {
        uint32_t thread = log->table->metrics[METRIC_GC_PAUSES].groups.items[row->group].thread;
        array_push(&log->pauses,
                   (struct gc_pause){row->time, row->duration, row->value,
                                     log->table->recording.threads.items[thread].pid, row->group});
    }
    array_sort(&log->pauses, compare_pauses);
    array_deinit(&log->pause_rows.rows);
    if (!log->pauses.count)
        array_deinit(&log->waits.rows);
}

void gc_log_deinit(struct gc_log *log)
{
    array_deinit(&log->pauses);
    array_deinit(&log->samples);
    wait_spans_deinit(&log->waits);
    wait_spans_deinit(&log->pause_rows);
}

const struct gc_pause *gc_log_next(const struct gc_log *log, uint32_t pid, uint64_t time)
{
    size_t low = 0;
    for (size_t high = log->pauses.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct gc_pause *pause = &log->pauses.items[middle];
        if (pause->pid < pid || (pause->pid == pid && gc_pause_end(pause) <= time))
            low = middle + 1;
        else
            high = middle;
    }
    return low < log->pauses.count && log->pauses.items[low].pid == pid ? &log->pauses.items[low]
                                                                        : NULL;
}

uint64_t gc_log_overlap(const struct gc_log *log, uint32_t pid, struct time_range range)
{
    const struct gc_pause *first = gc_log_next(log, pid, range.from);
    size_t left = first ? log->pauses.count - (size_t)(first - log->pauses.items) : 0;
    uint64_t overlap = 0, reached = range.from;
    for (size_t index = 0; index < left && first[index].pid == pid; index++) {
        uint64_t from = MAX(first[index].time, reached);
        if (from >= range.to)
            break;
        if (index == MAX_PAUSES_IN_RANGE)
            return (uint64_t)((__uint128_t)overlap * (range.to - range.from) / (from - range.from));
        reached = MIN(gc_pause_end(&first[index]), range.to);
        overlap += reached - from;
    }
    return overlap;
}
