#include "analysis/waits/timeline.h"

enum {
    MAX_SPANS = 1 << 20,
};

/* Halves the spans at least, so that the cost of this is spread over as many new ones. */
static void drop_light_spans(struct wait_spans *spans)
{
    while (spans->rows.count > MAX_SPANS / 2) {
        spans->max_dropped_value = spans->max_dropped_value * 2 + 1;
        size_t kept = 0;
        array_each (span, &spans->rows) {
            if (span->value > spans->max_dropped_value)
                spans->rows.items[kept++] = *span;
        }
        spans->rows.count = kept;
    }
}

static bool is_wanted(const struct row_sink *sink, const struct metric *metric)
{
    const struct wait_spans *spans = CONTAINER_OF(sink, struct wait_spans, sink);
    return metric->number == spans->metric || (metric->number == METRIC_CPU && spans->filter);
}

static void add_span(struct row_sink *sink, const struct metric *metric,
                     const struct sample_row *row)
{
    struct wait_spans *spans = CONTAINER_OF(sink, struct wait_spans, sink);
    if (metric->number == METRIC_CPU) {
        if (row->is_sample)
            spans->last_cpu[spans->cpu_count++ % WAIT_SPANS_CPU_SAMPLES] = row->group;
        return;
    }
    struct sample_row span = *row;
    if (spans->filter &&
        !sample_row_clip(&span, filter_trim(spans->filter, row->time, row->duration)))
        return;
    if (span.time + span.duration - row->time < row->duration && spans->cut_rows.count < MAX_SPANS)
        array_push(&spans->cut_rows, *row);
    if (spans->rows.count == MAX_SPANS && !spans->keeps_all)
        drop_light_spans(spans);
    if (span.value > spans->max_dropped_value)
        array_push(&spans->rows, span);
}

void wait_spans_init(struct wait_spans *spans, const struct filter *filter, bool keeps_all)
{
    *spans =
        (struct wait_spans){{is_wanted, add_span}, filter, METRIC_WAIT, .keeps_all = keeps_all};
}

void wait_spans_init_uncut(struct wait_spans *spans, enum metric_id metric)
{
    *spans = (struct wait_spans){{is_wanted, add_span}, .metric = metric};
}

void wait_spans_deinit(struct wait_spans *spans)
{
    array_deinit(&spans->rows);
    array_deinit(&spans->cut_rows);
}

static int compare_spans(const void *left, const void *right)
{
    const struct sample_row *one = left;
    const struct sample_row *other = right;
    return one->time != other->time ? COMPARE(one->time, other->time)
                                    : COMPARE(one->group, other->group);
}

void timeline_init(struct timeline *timeline, const struct wait_spans *spans,
                   const struct sample_table *table, const uint32_t *tasks)
{
    const struct sample_group *groups = table->metrics[METRIC_WAIT].groups.items;
    size_t thread_count = table->recording.threads.count;
    struct sample_row *sorted = heap_allocate(spans->rows.count + 1, sizeof(*sorted));
    size_t *firsts = heap_allocate(thread_count + 1, sizeof(*firsts));
    array_each (span, &spans->rows)
        firsts[tasks[groups[span->group].thread]]++;
    for (size_t task = 1; task <= thread_count; task++)
        firsts[task] += firsts[task - 1];
    array_each (span, &spans->rows)
        sorted[--firsts[tasks[groups[span->group].thread]]] = *span;
    for (size_t task = 0; task < thread_count; task++)
        qsort(sorted + firsts[task], firsts[task + 1] - firsts[task], sizeof(*sorted),
              compare_spans);
    *timeline = (struct timeline){sorted, spans->rows.count, firsts};
}

void timeline_deinit(struct timeline *timeline)
{
    free(timeline->spans);
    free(timeline->firsts);
}

/* The position of the task's first span that starts at this time or later. */
static size_t first_from(const struct timeline *timeline, uint32_t task, uint64_t time)
{
    size_t first = timeline->firsts[task];
    size_t count = time ? timeline->firsts[task + 1] - first : 0;
    return first +
           array_items_up_to(timeline->spans + first, count, sizeof(*timeline->spans), time - 1);
}

const struct sample_row *timeline_during(const struct timeline *timeline, uint32_t task,
                                         struct time_range range, size_t *count)
{
    size_t first = first_from(timeline, task, range.from);
    if (first > timeline->firsts[task]) {
        const struct sample_row *before = &timeline->spans[first - 1];
        first -= before->duration > range.from - before->time;
    }
    *count = first_from(timeline, task, range.to) - first;
    return &timeline->spans[first];
}
