#include "analysis/waits/timeline.h"

static int compare_spans(const void *left, const void *right)
{
    const struct wait_span *one = left;
    const struct wait_span *other = right;
    return one->time != other->time ? COMPARE(one->time, other->time)
                                    : COMPARE(one->entry, other->entry);
}

void timeline_init(struct timeline *timeline, const struct wait_tally *tally, const uint32_t *tasks,
                   size_t thread_count)
{
    struct wait_span *spans = heap_allocate(tally->spans.count + 1, sizeof(*spans));
    size_t *firsts = heap_allocate(thread_count + 1, sizeof(*firsts));
    array_each (span, &tally->spans)
        firsts[tasks[tally->entries.items[span->entry].key.thread]]++;
    for (size_t task = 1; task <= thread_count; task++)
        firsts[task] += firsts[task - 1];
    array_each (span, &tally->spans)
        spans[--firsts[tasks[tally->entries.items[span->entry].key.thread]]] = *span;
    for (size_t task = 0; task < thread_count; task++)
        qsort(spans + firsts[task], firsts[task + 1] - firsts[task], sizeof(*spans), compare_spans);
    *timeline = (struct timeline){spans, firsts};
}

void timeline_deinit(struct timeline *timeline)
{
    free(timeline->spans);
    free(timeline->firsts);
}

/* The position of the task's first span that starts at this time or later. */
static size_t first_from(const struct timeline *timeline, uint32_t task, uint64_t time)
{
    size_t low = timeline->firsts[task];
    for (size_t high = timeline->firsts[task + 1]; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (timeline->spans[middle].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct wait_span *timeline_during(const struct timeline *timeline, uint32_t task,
                                        struct time_range range, size_t *count)
{
    size_t first = first_from(timeline, task, range.from);
    if (first > timeline->firsts[task]) {
        const struct wait_span *before = &timeline->spans[first - 1];
        first -= before->length > range.from - before->time;
    }
    *count = first_from(timeline, task, range.to) - first;
    return &timeline->spans[first];
}
