/* While a thread sleeps on a lock, each release wakes a waiter. So between two wakeups the lock has
 * one holder, which is the second one's waker. That fails only while a woken thread is on its way
 * to a CPU, and where wakeups are missing from the recording. */
#include "analysis/waits/wait_releases.h"

#include "analysis/waits/waits.h"
#include "os/os.h"

/* One release that wakes several threads takes no longer, nor a wait for a CPU that is left out. */
#define SAME_MOMENT MILLISECOND

enum {
    MAX_SEARCHED_RELEASES = 64,
    /* glibc's conditions wait on either of two adjacent words (__g_signals in nptl). */
    OTHER_SIGNAL_WORD = 4,
};

enum queue_key {
    KEY_LOCK = 1,
    KEY_SHARED_MEMORY,
    KEY_CONDITION,
};

/* The threads that wait for one lock or condition, or for any of those that share a name. */
struct wait_queue {
    uint32_t woken;         /* the list of the waits with a waker */
    uint32_t unwoken;       /* and of those that timed out, or whose waker was not seen */
    uint64_t sampled_below; /* waits that are shorter may be missing */
    uint32_t tasks[2];
    bool has_more_tasks;
    /* Its process has released locks of unknown identity, and this one was never seen released. */
    bool may_have_alias;
    bool is_single; /* it is known to be one lock or condition */
};

struct queue_numbers {
    struct map known;
    struct map shared;  /* the addresses at which one process has woken another */
    struct map awaited; /* (stack, address) of each wait for a condition */
};

static uint32_t task_of(const struct waits *waits, const struct wait_item *item)
{
    return waits->tasks[item->key->thread];
}

static uint32_t waker_of(const struct waits *waits, const struct wait_item *item)
{
    return waits->tasks[item->attributes->waker.thread];
}

static const struct wait_queue *queue_of(const struct waits *waits, const struct wait_item *item)
{
    const struct wait_releases *releases = &waits->releases;
    uint32_t number = releases->queue_of_item[item - waits->items];
    return number ? &releases->queues.items[number] : NULL;
}

static uint32_t add_list(struct wait_releases *releases)
{
    array_push(&releases->firsts, 0);
    return (uint32_t)releases->firsts.count - 1;
}

static uint64_t word_of(const struct waits *waits, const struct wait_item *item,
                        const struct queue_numbers *numbers)
{
    uint64_t address = item->attributes->address;
    if (item->lock)
        return waits->locks.items[item->lock].address ? address : 0;
    bool is_pair = map_get(&numbers->awaited, item->key->stack, address ^ OTHER_SIGNAL_WORD);
    return is_pair ? address & ~(uint64_t)OTHER_SIGNAL_WORD : address;
}

static uint32_t number_queue(struct waits *waits, const struct wait_item *item,
                             struct queue_numbers *numbers)
{
    uint64_t word = word_of(waits, item, numbers);
    if (!item->lock && (item->kind != WAIT_CONDITION || !word))
        return 0;
    uint64_t pid = word ? waits_thread(waits, item->key->thread)->pid : 0;
    uint64_t first = item->lock ? item->lock : word;
    uint64_t second = pid << 8 | (item->lock ? KEY_LOCK : KEY_CONDITION);
    if (item->lock && word && map_get(&numbers->shared, word, 0)) {
        first = word;
        second = KEY_SHARED_MEMORY;
    }
    struct wait_releases *releases = &waits->releases;
    uint32_t number = (uint32_t)map_get(&numbers->known, first, second);
    if (number)
        return number;
    struct wait_queue queue = {add_list(releases), .is_single = word};
    queue.unwoken = add_list(releases);
    array_push(&releases->queues, queue);
    map_put(&numbers->known, first, second, releases->queues.count - 1);
    return (uint32_t)releases->queues.count - 1;
}

static void note_task(struct wait_queue *queue, uint32_t task)
{
    if (!task || task == queue->tasks[0] || task == queue->tasks[1])
        return;
    queue->has_more_tasks = queue->tasks[1];
    queue->tasks[queue->tasks[0] != 0] = task;
}

/* An engine or a runtime may learn a lock's identity only when it reads the owner. */
static void find_aliases(struct waits *waits)
{
    struct wait_releases *releases = &waits->releases;
    CLEANUP(map_deinit) struct map released = {0}; /* (pid, the queue if it is a single lock's) */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t index = 0; index < waits->metric->groups.count; index++) {
            const struct wait_item *item = &waits->items[index];
            uint32_t number = releases->queue_of_item[index];
            struct wait_queue *queue = &releases->queues.items[number];
            uint32_t pid = waits_thread(waits, item->key->thread)->pid;
            if (!pass && item->lock && !item->has_owner && item->attributes->waker.thread)
                map_put(&released, pid, queue->is_single ? number : 0, true);
            if (pass && item->has_owner)
                queue->may_have_alias =
                    map_get(&released, pid, 0) && !map_get(&released, pid, number);
        }
    }
}

static void number_queues(struct waits *waits)
{
    struct wait_releases *releases = &waits->releases;
    struct queue_numbers numbers = {0};
    const struct wait_item *end = waits->items + waits->metric->groups.count;
    for (const struct wait_item *item = waits->items; item < end; item++) {
        const struct sample_attributes *attributes = item->attributes;
        uint32_t waker_pid = waits_thread(waits, attributes->waker.thread)->pid;
        if (item->kind == WAIT_CONDITION && attributes->address)
            map_put(&numbers.awaited, item->key->stack, attributes->address, true);
        else if (item->lock && waker_pid &&
                 waker_pid != waits_thread(waits, item->key->thread)->pid)
            map_put(&numbers.shared, attributes->address, 0, true);
    }
    array_push(&releases->queues, (struct wait_queue){0});
    for (const struct wait_item *item = waits->items; item < end; item++) {
        uint32_t number = number_queue(waits, item, &numbers);
        releases->queue_of_item[item - waits->items] = number;
        note_task(&releases->queues.items[number], task_of(waits, item));
        note_task(&releases->queues.items[number], waker_of(waits, item));
    }
    find_aliases(waits);
    map_deinit(&numbers.known);
    map_deinit(&numbers.shared);
    map_deinit(&numbers.awaited);
}

static uint64_t true_end(const struct waits *waits, const struct sample_row *span)
{
    uint64_t end = span->time + span->duration;
    if (waits->items[span->group].key->flags & WAIT_UNFINISHED)
        return UINT64_MAX;
    bool may_be_cut = filter_trim(waits->filter, end, 1).to <= end;
    return may_be_cut ? map_get(&waits->releases.cut_ends, span->group, 0) ?: end : end;
}

static void add_span(struct waits *waits, const struct sample_row *span)
{
    struct wait_releases *releases = &waits->releases;
    const struct wait_item *item = &waits->items[span->group];
    uint32_t number = releases->queue_of_item[span->group];
    struct release release = {true_end(waits, span), span->time, .item = span->group};
    if (!number || span->is_retry || release.end == UINT64_MAX || (span->is_polled && !item->lock))
        return;
    struct wait_queue *queue = &releases->queues.items[number];
    bool is_woken = item->attributes->waker.thread;
    if (!span->is_polled) {
        if (span->value > span->duration)
            queue->sampled_below = MAX(queue->sampled_below, span->value);
        release.list = is_woken ? queue->woken : queue->unwoken;
        if (is_woken || item->lock)
            array_push(&releases->all, release);
    }
    bool may_retry = wait_is_for_named_lock(item->attributes);
    if (!item->lock || (queue->is_single && is_woken && !span->is_polled && !may_retry))
        return;
    release.list = (uint32_t)map_get(&releases->own_lists, number, task_of(waits, item));
    if (!release.list) {
        release.list = add_list(releases);
        map_put(&releases->own_lists, number, task_of(waits, item), release.list);
    }
    array_push(&releases->all, release);
}

static int compare_releases(const void *left, const void *right)
{
    const struct release *one = left;
    const struct release *other = right;
    if (one->list != other->list)
        return COMPARE(one->list, other->list);
    return one->end != other->end ? COMPARE(one->end, other->end) : COMPARE(one->item, other->item);
}

void wait_releases_init(struct waits *waits)
{
    struct wait_releases *releases = &waits->releases;
    releases->queue_of_item = heap_allocate(waits->item_count + 1, sizeof(uint32_t));
    add_list(releases);
    number_queues(waits);
    array_each (row, &waits->spans->cut_rows)
        map_put(&releases->cut_ends, row->group, 0, saturating_add(row->time, row->duration));
    for (size_t index = 0; index < waits->timeline.count; index++)
        add_span(waits, &waits->timeline.spans[index]);
    array_reserve(&releases->all, 1);
    array_sort(&releases->all, compare_releases);
    add_list(releases);
    array_each (release, &releases->all)
        releases->firsts.items[release->list + 1]++;
    for (size_t list = 1; list < releases->firsts.count; list++)
        releases->firsts.items[list] += releases->firsts.items[list - 1];
}

void wait_releases_deinit(struct wait_releases *releases)
{
    array_deinit(&releases->all);
    array_deinit(&releases->firsts);
    array_deinit(&releases->queues);
    free(releases->queue_of_item);
    map_deinit(&releases->own_lists);
    map_deinit(&releases->cut_ends);
}

struct release_list {
    const struct release *items;
    size_t count;
};

/* Those of the list that end before that time. List 0 is empty. */
static struct release_list list_before(const struct waits *waits, uint32_t list, uint64_t time)
{
    const struct wait_releases *releases = &waits->releases;
    const size_t *firsts = &releases->firsts.items[list];
    struct release_list all = {releases->all.items + firsts[0], firsts[1] - firsts[0]};
    all.count = time ? array_count_up_to(&all, time - 1) : 0;
    return all;
}

static uint32_t own_list(const struct waits *waits, const struct wait_item *item, uint32_t task)
{
    const struct wait_releases *releases = &waits->releases;
    return (uint32_t)map_get(&releases->own_lists, releases->queue_of_item[item - waits->items],
                             task);
}

struct release wait_releases_of_span(const struct waits *waits, const struct sample_row *span)
{
    struct release release = {true_end(waits, span), span->time, .item = span->group};
    if (!span->is_retry || release.end == UINT64_MAX)
        return release;
    const struct wait_item *item = &waits->items[span->group];
    struct release_list own =
        list_before(waits, own_list(waits, item, task_of(waits, item)), UINT64_MAX);
    size_t earlier = array_count_up_to(&own, span->time + span->duration);
    release.end = earlier < own.count ? own.items[earlier].end : release.end;
    return release;
}

bool wait_releases_share_queue(const struct waits *waits, const struct wait_item *one,
                               const struct wait_item *other)
{
    return queue_of(waits, one) && queue_of(waits, one) == queue_of(waits, other);
}

/* A coarse clock can give the waker's own wait the very time of its release. */
static const struct release *find_tie(const struct waits *waits, const struct release *wait,
                                      uint32_t list)
{
    struct release_list all = list_before(waits, list, saturating_add(wait->end, 1));
    for (size_t step = 1; step <= MIN(all.count, MAX_SEARCHED_RELEASES); step++) {
        const struct release *release = &all.items[all.count - step];
        if (release->end != wait->end)
            break;
        if (release->item != wait->item && task_of(waits, &waits->items[release->item]) ==
                                               waker_of(waits, &waits->items[wait->item]))
            return release;
    }
    return NULL;
}

const struct release *wait_releases_before(const struct waits *waits, const struct release *wait,
                                           struct time_range range, size_t *count)
{
    const struct wait_item *item = &waits->items[wait->item];
    const struct wait_queue *queue = queue_of(waits, item);
    uint32_t lists[] = {queue && queue->is_single ? queue->woken : 0,
                        own_list(waits, item, waker_of(waits, item))};
    for (size_t index = 0; index < COUNT_OF(lists); index++) {
        struct release_list earlier = list_before(waits, lists[index], wait->end);
        size_t first = array_count_up_to(&earlier, range.from);
        *count = MIN(array_count_up_to(&earlier, range.to - 1) + 1, earlier.count) - first;
        if (*count)
            return earlier.items + first;
    }
    const struct release *tie = find_tie(waits, wait, lists[0]) ?: find_tie(waits, wait, lists[1]);
    *count = tie != NULL;
    return tie;
}

/* When the thread that the release woke had a CPU again. */
static uint64_t resumed_at(const struct waits *waits, const struct release *release)
{
    size_t count;
    struct time_range after = {release->end, saturating_add(release->end, SAME_MOMENT)};
    const struct sample_row *spans = timeline_during(
        &waits->timeline, task_of(waits, &waits->items[release->item]), after, &count);
    for (size_t index = 0; index < MIN(count, 2); index++) {
        if (wait_is_for_cpu(waits->items[spans[index].group].kind))
            return spans[index].time + spans[index].duration;
    }
    return release->end;
}

/* The lock is the one that was released, so the last release before tells. */
static uint64_t taken_of_single(const struct waits *waits, const struct release *wait,
                                struct release_list earlier)
{
    const struct release *last = earlier.count ? &earlier.items[earlier.count - 1] : NULL;
    if (!last ||
        task_of(waits, &waits->items[last->item]) == waker_of(waits, &waits->items[wait->item]))
        return last ? last->end : 0;
    return wait->began >= last->end ? MIN(wait->began, resumed_at(waits, last))
                                    : resumed_at(waits, last);
}

/* Other releases may be of other locks. They say nothing once the waker's own wait has ended, until
 * it wakes somebody. With `needs_own_wait`, nothing else is proof. */
static uint64_t taken_of_any(const struct waits *waits, const struct release *wait,
                             struct release_list earlier, bool needs_own_wait)
{
    uint32_t waker = waker_of(waits, &waits->items[wait->item]);
    const struct release *other = NULL;
    for (size_t step = 1; step <= MIN(earlier.count, MAX_SEARCHED_RELEASES); step++) {
        const struct release *release = &earlier.items[earlier.count - step];
        const struct wait_item *item = &waits->items[release->item];
        if (release->end <= wait->began)
            break;
        if (task_of(waits, item) == waker)
            return release->end;
        if (waker_of(waits, item) == waker && wait->end - release->end < SAME_MOMENT)
            continue;
        other = other ?: release;
        if (waker_of(waits, item) == waker)
            break;
    }
    return needs_own_wait ? UINT64_MAX : other ? resumed_at(waits, other) : wait->began;
}

/* A thread that was found with the lock has had it since it last blocked. An engine that polls
 * gives that wait in pieces. UINT64_MAX if it was not blocked. */
static uint64_t blocked_since(const struct waits *waits, uint32_t task, uint64_t time)
{
    const struct timeline *timeline = &waits->timeline;
    size_t count;
    const struct sample_row *last =
        timeline_during(timeline, task, (struct time_range){0, time}, &count);
    if (!count)
        return UINT64_MAX;
    last += count - 1;
    const struct sample_group *key = waits->items[last->group].key;
    if (!(key->flags & WAIT_UNFINISHED) && last->time + last->duration + SAME_MOMENT < time)
        return UINT64_MAX;
    const struct sample_row *first = last;
    while (--count && (first[-1].is_polled || first[-1].is_retry) &&
           waits->items[first[-1].group].key->stack == key->stack &&
           last - first < MAX_SEARCHED_RELEASES * MAX_SEARCHED_RELEASES)
        first--;
    return first->time;
}

struct holding wait_releases_holding(const struct waits *waits, const struct release *wait,
                                     uint64_t since)
{
    const struct wait_item *item = &waits->items[wait->item];
    const struct wait_queue *queue = queue_of(waits, item);
    if (!queue)
        return (struct holding){0};
    struct release_list earlier = list_before(waits, queue->woken, wait->end);
    if (!item->lock)
        return (struct holding){.since = earlier.count ? earlier.items[earlier.count - 1].end : 0};
    if (item->handover == HANDOVER_GRANTED)
        return (struct holding){.since = wait->began};
    struct holding holding = {.may_spin = !queue->is_single};
    /* The waker's own wait may lie beyond the filter's time ranges. */
    bool is_cut =
        wait->end != UINT64_MAX && filter_trim(waits->filter, wait->end, 1).to < wait->end;
    bool is_read = item->has_owner || (item->is_polled && !item->attributes->waker.stack);
    bool needs_own_wait = item->handover == HANDOVER_SHARED && !item->has_owner;
    if (queue->is_single && !needs_own_wait)
        holding.since = taken_of_single(waits, wait, earlier);
    else
        holding.since = taken_of_any(waits, wait, earlier, needs_own_wait || is_cut);
    holding.is_typical =
        queue->is_single && !needs_own_wait && holding.since <= since + SAME_MOMENT;
    struct release_list unwoken = list_before(waits, queue->unwoken, wait->end);
    if (unwoken.count && queue->is_single)
        holding.since = MAX(holding.since, unwoken.items[unwoken.count - 1].end);
    uint64_t sampled_below = MAX(queue->sampled_below, waits->spans->max_dropped_value);
    if (queue->has_more_tasks && holding.since < saturating_add(since, sampled_below)) {
        holding.is_typical = !needs_own_wait;
        holding.since = saturating_add(since, sampled_below);
    }
    if (!is_read)
        return holding;
    bool sees_releases = queue->is_single && !queue->may_have_alias && !item->is_polled &&
                         !wait_is_for_named_lock(item->attributes);
    uint64_t blocked = blocked_since(waits, waker_of(waits, item), wait->end);
    return (struct holding){MIN(sees_releases ? holding.since : UINT64_MAX, blocked),
                            .is_typical = sees_releases && holding.is_typical};
}
