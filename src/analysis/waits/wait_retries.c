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

/* Joins the pieces between which the thread has not run. One that another thread held the lock for
 * stays apart, with all before it. */
static void join_last_polls(struct waits *waits, size_t first, size_t end)
{
    struct sample_row *spans = waits->timeline.spans;
    if (first == end || !spans[end - 1].is_polled)
        return;
    uint32_t group = spans[end - 1].group;
    const struct wait_item *last = &waits->items[group];
    if (!(last->key->flags & WAIT_UNFINISHED))
        return;
    for (end--; end > first && spans[end].continues; end--) {
        const struct wait_item *item = &waits->items[spans[end - 1].group];
        uint32_t holder = waits->tasks[item->attributes->waker.thread];
        if (item->key->stack != last->key->stack || item->kind != last->kind ||
            (holder && holder != waits->tasks[last->attributes->waker.thread]))
            break;
        move(waits, &spans[end - 1], group);
    }
}

/* Since when polls found the task in the same place as at the end, or UINT64_MAX. */
static uint64_t polled_in_place_since(const struct waits *waits, size_t task)
{
    const struct wait_item *last = waits->last_waits[task];
    uint64_t since = UINT64_MAX;
    if (!last || last->sum.count > 0 || !last->key->stack)
        return since;
    for (size_t index = waits->timeline.firsts[task + 1]; index-- > waits->timeline.firsts[task];) {
        const struct sample_row *span = &waits->timeline.spans[index];
        const struct wait_item *item = &waits->items[span->group];
        bool adjoins = since <= span->time + span->duration + MAX_RETRY_GAP;
        if (item != last && (item->key->stack != last->key->stack || !adjoins))
            break;
        since = span->time;
    }
    return since;
}

/* A monitor's waiter runs between pieces, and only the last has the lock's name and owner. The
 * others are the same wait for as long as that owner has not moved either. */
static void join_polled(struct waits *waits, size_t task, const uint64_t *in_place_since)
{
    const struct wait_item *last = waits->last_waits[task];
    if (!last || !(last->key->flags & (WAIT_HAS_OWNER | WAIT_OWNER_EXITED)))
        return;
    uint64_t since = in_place_since[task];
    if (last->key->flags & WAIT_HAS_OWNER)
        since = MAX(since, in_place_since[waits->tasks[last->attributes->waker.thread]]);
    for (size_t index = waits->timeline.firsts[task]; index < waits->timeline.firsts[task + 1];
         index++) {
        struct sample_row *span = &waits->timeline.spans[index];
        const struct wait_item *item = &waits->items[span->group];
        /* Threads are polled one after another, so their pieces begin a little apart. */
        if (item != last && span->time + span->duration / 2 >= since &&
            !item->attributes->waker.thread && waits->locks.items[item->lock].goes_by_site)
            move(waits, span, (uint32_t)(last - waits->items));
    }
}

void wait_retries_join(struct waits *waits)
{
    size_t count = waits->profile->recording->threads.count;
    AUTO_FREE uint64_t *in_place_since = heap_allocate(count, sizeof(*in_place_since));
    for (size_t task = 0; task < count; task++) {
        join_last_polls(waits, waits->timeline.firsts[task], waits->timeline.firsts[task + 1]);
        in_place_since[task] = polled_in_place_since(waits, task);
    }
    for (size_t task = 0; task < count; task++) {
        join_polled(waits, task, in_place_since);
        join_task(waits, waits->timeline.firsts[task], waits->timeline.firsts[task + 1]);
    }
}
