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
            (!last->key->stack || item->place.function == last->place.function));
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
    bool is_counted = from->count > 0;
    to->count += is_counted && !to->samples;
    from->weight -= kept;
    from->samples--;
    from->count -= is_counted;
    to->weight += kept;
    to->samples++;
    return kept;
}

/* A waiter that woke just as the recording ended has no stack in its last piece. */
static void lend_stack(struct waits *waits, const struct wait_item *item, struct wait_item *last)
{
    if (last->key->stack || !item->key->stack || !(last->key->flags & WAIT_RETRIES))
        return;
    struct sample_group key = *last->key;
    key.stack = item->key->stack;
    key.end = item->key->end;
    last->key = arena_copy(&waits->storage, &key, sizeof(key));
    last->place = item->place;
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
            lend_stack(waits, item, &waits->items[last->group]);
            length += move(waits, span, last->group);
            struct wait_sum *sum = &waits->items[last->group].sum;
            sum->longest = MAX(sum->longest, span->is_polled ? 0 : length);
            since = span->time;
        } else {
            last = span;
            since = span->time;
            length = filter_overlap(waits->filter, span->time, span->duration);
        }
    }
}

/* The task's last span, if that is a polled piece of an unfinished wait. */
static struct sample_row *last_poll(const struct waits *waits, size_t task)
{
    const struct timeline *timeline = &waits->timeline;
    if (timeline->firsts[task] == timeline->firsts[task + 1])
        return NULL;
    struct sample_row *span = &timeline->spans[timeline->firsts[task + 1] - 1];
    return span->is_polled && waits->items[span->group].key->flags & WAIT_UNFINISHED ? span : NULL;
}

/* Since when polls found the task in the same place as at the end, or UINT64_MAX. */
static uint64_t in_place_since(const struct waits *waits, size_t task)
{
    const struct sample_row *span = last_poll(waits, task);
    uint32_t stack = span ? waits->items[span->group].key->stack : 0;
    if (!stack)
        return UINT64_MAX;
    while (span > &waits->timeline.spans[waits->timeline.firsts[task]] &&
           waits->items[span[-1].group].key->stack == stack &&
           (span->continues || span->time <= span[-1].time + span[-1].duration + MAX_RETRY_GAP))
        span--;
    return span->time;
}

/* Joins the polled pieces of an unfinished wait: those between which the thread has not run, and a
 * monitor's retries for as long as its owner has not moved either. A piece that another thread held
 * the lock for stays apart, with all before it. */
static void join_polls(struct waits *waits, size_t task, const uint64_t *in_place)
{
    struct sample_row *span = last_poll(waits, task);
    if (!span)
        return;
    uint32_t group = span->group;
    const struct wait_item *last = &waits->items[group];
    uint32_t owner = waits->tasks[last->attributes->waker.thread];
    uint64_t since = last->key->flags & WAIT_HAS_OWNER      ? MAX(in_place[task], in_place[owner])
                     : last->key->flags & WAIT_OWNER_EXITED ? in_place[task]
                                                            : UINT64_MAX;
    for (; span > &waits->timeline.spans[waits->timeline.firsts[task]]; span--) {
        const struct wait_item *item = &waits->items[span[-1].group];
        uint32_t holder = waits->tasks[item->attributes->waker.thread];
        /* Threads are polled one after another, so their pieces begin a little apart. */
        bool is_retry = waits->locks.items[item->lock].goes_by_site &&
                        span[-1].time + span[-1].duration / 2 >= since;
        if (item->key->stack != last->key->stack || (holder && holder != owner) ||
            !(is_retry || (span->continues && item->kind == last->kind)))
            break;
        move(waits, &span[-1], group);
    }
}

void wait_retries_join(struct waits *waits)
{
    size_t count = waits->profile->recording->threads.count;
    AUTO_FREE uint64_t *in_place = heap_allocate(count, sizeof(*in_place));
    for (size_t task = 0; task < count; task++)
        in_place[task] = in_place_since(waits, task);
    for (size_t task = 0; task < count; task++) {
        join_polls(waits, task, in_place);
        join_task(waits, waits->timeline.firsts[task], waits->timeline.firsts[task + 1]);
    }
}
