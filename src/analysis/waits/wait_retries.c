#include "analysis/waits/wait_retries.h"

#include "os/os.h"

/* A thread that ran for longer between two pieces had the lock meanwhile. */
#define MAX_RETRY_GAP (MILLISECOND / 2)

static bool is_piece(const struct waits *waits, const struct sample_row *span)
{
    const struct wait_item *item = &waits->items[span->group];
    bool may_retry =
        waits->locks.items[item->lock].goes_by_site || wait_is_for_named_lock(item->attributes);
    /* PostgreSQL waits for a lock in epoll_wait, and wakes once to check for a deadlock. */
    bool is_seen = item->attributes->address || item->attributes->kind == WAIT_POLL;
    return may_retry && is_seen && span->value == span->duration;
}

/* Only the piece that was still in progress could be read, and so has the lock's own name. */
static bool is_same_lock(const struct waits *waits, const struct wait_item *item,
                         const struct wait_item *last)
{
    return item->lock == last->lock ||
           (last->key->flags & WAIT_RETRIES && waits->locks.items[item->lock].goes_by_site &&
            item->place.function == last->place.function);
}

/* Not by the address: Java 8 makes its condition anew after each timeout, which moves its word. */
static bool is_retry_of(const struct waits *waits, const struct wait_item *item,
                        const struct wait_item *last)
{
    return !item->attributes->waker.thread && is_same_lock(waits, item, last) &&
           (last->attributes->address || last->attributes->waker.thread) &&
           item->key->thread == last->key->thread;
}

/* Returns the piece's length within the filter's time ranges. */
static uint64_t move(struct waits *waits, struct sample_row *span, uint32_t item)
{
    struct wait_sum *from = &waits->items[span->group].sum;
    struct wait_sum *to = &waits->items[item].sum;
    uint64_t kept = filter_overlap(waits->filter, span->time, span->duration);
    span->group = item;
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
    const struct sample_row *last = NULL;
    uint64_t since = 0; /* the start of the pieces so far, less the waits for a CPU before them */
    uint64_t length = 0;
    for (size_t index = end; index-- > first;) {
        struct sample_row *span = &waits->timeline.spans[index];
        const struct wait_item *item = &waits->items[span->group];
        if (wait_is_for_cpu(item->kind)) {
            since -= MIN(since, span->duration);
        } else if (!is_piece(waits, span)) {
            last = NULL;
        } else if (last && is_retry_of(waits, item, &waits->items[last->group]) &&
                   since - MIN(since, span->time + span->duration) <= MAX_RETRY_GAP) {
            length += move(waits, span, last->group);
            struct wait_sum *sum = &waits->items[last->group].sum;
            sum->longest = MAX(sum->longest, length);
            since = span->time;
        } else {
            last = span;
            since = span->time;
            length = filter_overlap(waits->filter, span->time, span->duration);
        }
    }
}

void wait_retries_join(struct waits *waits)
{
    for (size_t task = 0; task < waits->profile->recording->threads.count; task++)
        join_task(waits, waits->timeline.firsts[task], waits->timeline.firsts[task + 1]);
}
