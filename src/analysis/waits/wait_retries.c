#include "analysis/waits/wait_retries.h"

#include "os/os.h"

/* A thread that ran for longer between two pieces had the lock meanwhile. */
#define MAX_LOOK (MILLISECOND / 2)

static bool is_piece(const struct waits *waits, const struct wait_span *span)
{
    const struct wait_item *item = &waits->items[span->entry];
    return waits->locks.items[item->lock].goes_by_site && item->key->address &&
           span->weight == span->length;
}

/* Not by the address: Java 8 makes its condition anew after each timeout, which moves its word. */
static bool is_retry_of(const struct wait_item *item, const struct wait_item *last)
{
    return !item->key->waker.thread && item->lock == last->lock &&
           item->key->thread == last->key->thread;
}

/* Returns the piece's length within the filter's time ranges. */
static uint64_t move(struct waits *waits, struct wait_span *span, uint32_t entry)
{
    struct wait_sum *from = &waits->items[span->entry].sum;
    struct wait_sum *to = &waits->items[entry].sum;
    uint64_t kept = filter_overlap(waits->filter, span->time, span->length);
    span->entry = entry;
    span->is_retry = true;
    if (!kept || !from->samples)
        return 0;
    kept = MIN(kept, from->weight);
    to->count += !to->samples;
    from->weight -= kept;
    from->samples--;
    from->count--;
    to->weight += kept;
    to->samples++;
    return kept;
}

/* Goes from the latest span back, since the last piece says whose the others are. */
static void join_task(struct waits *waits, size_t first, size_t end)
{
    const struct wait_span *last = NULL;
    uint64_t since = 0; /* the start of the pieces so far, less the waits for a CPU before them */
    uint64_t length = 0;
    for (size_t index = end; index-- > first;) {
        struct wait_span *span = &waits->timeline.spans[index];
        const struct wait_item *item = &waits->items[span->entry];
        if (wait_is_for_cpu(item->kind)) {
            since -= MIN(since, span->length);
        } else if (!is_piece(waits, span)) {
            last = NULL;
        } else if (last && is_retry_of(item, &waits->items[last->entry]) &&
                   since - MIN(since, span->time + span->length) <= MAX_LOOK) {
            length += move(waits, span, last->entry);
            struct wait_sum *sum = &waits->items[last->entry].sum;
            sum->longest = MAX(sum->longest, length);
            since = span->time;
        } else {
            last = span;
            since = span->time;
            length = filter_overlap(waits->filter, span->time, span->length);
        }
    }
}

void wait_retries_join(struct waits *waits)
{
    for (size_t task = 0; task < waits->profile->recording->threads.count; task++)
        join_task(waits, waits->timeline.firsts[task], waits->timeline.firsts[task + 1]);
}
