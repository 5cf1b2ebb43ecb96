#include "analysis/waits/wait_stuck.h"

#include "analysis/waits/deadlocks.h"
#include "analysis/waits/wait_idle.h"
#include "analysis/waits/wait_io.h"
#include "os/os.h"

/* A wait is lasting after half of the recording, within these bounds. */
#define MIN_LASTING (750 * MILLISECOND)
#define MAX_LASTING (5 * SECOND)
/* A thread that wakes more often than this does something, if only to poll. */
#define MIN_DORMANT_WAIT (500 * MILLISECOND)
#define MIN_TIMEOUT (250 * MILLISECOND)

enum {
    /* A dormant thread spends at most this part of its time in any other way. */
    DORMANT_BUSY_DIVISOR = 100,
};

/* Over the whole recording, so that no verdict depends on a filter. */
struct thread_totals {
    struct wait_sum maybe_idle;
    struct wait_sum timeouts; /* at the stack of its last wait, and ended by no thread */
    uint64_t other_waits;
    uint64_t sampled; /* on a CPU, by the samples and then exactly */
    uint64_t running;
};

struct judge {
    struct waits *waits;
    struct wait_stacks *stacks;
    uint64_t duration;
    struct thread_totals *threads; /* by task */
    uint64_t *released;            /* by lock: when it last changed hands */
    struct map longest;            /* (function, kind) -> the longest wait that a thread got past */
};

static struct wait_sum recorded_sum(const struct waits *waits, const struct wait_item *item)
{
    const struct group_stats *stats = &waits->metric->stats.items[item - waits->items];
    return (struct wait_sum){stats->recorded_weight, .count = stats->recorded_count};
}

static bool is_unfinished(const struct wait_item *item)
{
    return item->key->flags & WAIT_UNFINISHED;
}

/* A loop around a timed wait that nobody signals is one wait, and so are a polling engine's pieces.
 */
static bool is_timeout_before(const struct wait_item *item, const struct wait_item *last)
{
    return last && item->key->stack == last->key->stack && item->kind == last->kind &&
           (item == last || !item->attributes->waker.thread) &&
           (!item->sum.count || !wait_io_includes(item->kind));
}

static void add_up(struct judge *judge)
{
    const struct waits *waits = judge->waits;
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        uint32_t task = waits->tasks[item->key->thread];
        struct wait_sum sum = recorded_sum(waits, item);
        if (wait_idle_is_possible(item->kind))
            wait_sum_add(&judge->threads[task].maybe_idle, &sum);
        else if (!wait_is_for_cpu(item->kind))
            judge->threads[task].other_waits += sum.weight;
        if (is_timeout_before(item, waits->last_waits[task]))
            wait_sum_add(&judge->threads[task].timeouts, &sum);
        else if (!is_unfinished(item) &&
                 item->sum.longest > map_get(&judge->longest, item->place.function, item->kind))
            map_put(&judge->longest, item->place.function, item->kind, item->sum.longest);
    }
    const struct metric *metrics = waits->profile->table->metrics;
    array_each (group, &metrics[METRIC_CPU].groups)
        judge->threads[waits->tasks[group->thread]].sampled += group->cost.weight;
    array_each (group, &metrics[METRIC_RUNNING].groups)
        judge->threads[waits->tasks[group->thread]].running += group->cost.weight;
    for (size_t index = 0; index < waits->timeline.count; index++) {
        const struct sample_row *span = &waits->timeline.spans[index];
        const struct wait_item *item = &waits->items[span->group];
        if (item->attributes->waker.thread && !is_unfinished(item))
            judge->released[item->lock] =
                MAX(judge->released[item->lock], span->time + span->duration);
    }
}

static bool has_mean_of(const struct wait_sum *sum, uint64_t length)
{
    return sum->count > 0 && (double)sum->weight / sum->count >= (double)length;
}

static bool fills_recording(const struct judge *judge, uint64_t time)
{
    return time >= judge->duration - judge->duration / 10;
}

static bool is_dormant(const struct judge *judge, const struct thread_totals *totals)
{
    uint64_t busy = totals->other_waits + MAX(totals->sampled, totals->running);
    if (!fills_recording(judge, totals->maybe_idle.weight) ||
        busy > totals->maybe_idle.weight / DORMANT_BUSY_DIVISOR)
        return false;
    /* An engine that polls does not count waits, so the thread must never have run. */
    if (totals->maybe_idle.count == 0)
        return !busy;
    return totals->maybe_idle.count < 2 || has_mean_of(&totals->maybe_idle, MIN_DORMANT_WAIT);
}

static const struct thread_totals *totals_of(const struct judge *judge,
                                             const struct wait_item *item)
{
    return &judge->threads[judge->waits->tasks[item->key->thread]];
}

/* Whether the pieces show that the thread got nowhere. Each sleep may be another request's. */
static bool only_times_out(const struct judge *judge, const struct wait_item *last)
{
    const struct thread_totals *totals = totals_of(judge, last);
    if (!fills_recording(judge, totals->timeouts.weight))
        return false;
    if (totals->timeouts.count == 0)
        return !totals->sampled && !totals->running;
    return last->kind != WAIT_SLEEP && has_mean_of(&totals->timeouts, MIN_TIMEOUT);
}

/* It is not if the lock has changed hands meanwhile, or if waits half as long have ended there. */
static bool is_lasting(const struct judge *judge, const struct wait_item *last)
{
    uint64_t length = MAX(last->sum.weight, recorded_sum(judge->waits, last).weight);
    if (only_times_out(judge, last))
        length = MAX(length, totals_of(judge, last)->timeouts.weight);
    if (last->lock && judge->released[last->lock])
        length = MIN(length, judge->duration - MIN(judge->duration, judge->released[last->lock]));
    return !wait_is_for_cpu(last->kind) && last->kind != WAIT_GC &&
           length >= MIN(MAX(judge->duration / 2, MIN_LASTING), MAX_LASTING) &&
           map_get(&judge->longest, last->place.function, last->kind) < length / 2;
}

/* In a leader/followers pool, one thread waits for work with a lock, and the rest for that lock. */
static void mark_followers(struct waits *waits, struct wait_stacks *stacks)
{
    CLEANUP(map_deinit) struct map leaders = {0}; /* (function, 0) -> its idle cause */
    size_t count = waits->metric->groups.count;
    for (const struct wait_item *item = waits->items; item < waits->items + count; item++) {
        /* That a thread's first function waits is too little evidence to excuse a held lock. */
        const struct wait_stack *stack = wait_stacks_read(stacks, item->key->stack);
        if (is_unfinished(item) && item->idle && stack->user &&
            (item->idle != IDLE_POOL || stack->in_pool || wait_stacks_takes_work(stacks, stack)))
            map_put(&leaders, item->place.function, 0, item->idle);
    }
    for (struct wait_item *item = waits->items; item < waits->items + count; item++) {
        const struct wait_item *owner = deadlocks_wait_of_owner(waits, item);
        bool may_follow =
            item->key->flags & WAIT_HAS_OWNER
                ? owner && owner->idle && owner->place.function == item->place.function
                : !(item->key->flags & WAIT_OWNER_EXITED);
        if (item->lock && is_unfinished(item) && may_follow &&
            !wait_stacks_read(stacks, item->key->stack)->handler &&
            map_get(&leaders, item->place.function, 0))
            item->idle = IDLE_POOL;
    }
}

static enum stuck_cause evidence_of_work(const struct judge *judge, const struct wait_item *item)
{
    if (item->key->flags & WAIT_PEER_WAITS)
        return STUCK_PEER_WAITS;
    if (item->idle)
        return STUCK_NOT;
    if (wait_stacks_read(judge->stacks, item->key->stack)->handler)
        return STUCK_IN_HANDLER;
    return item->key->flags & WAIT_HOLDS_LOCK ? STUCK_HOLDS_LOCK : STUCK_NOT;
}

static struct wait_item *writable(struct waits *waits, const struct wait_item *item)
{
    return &waits->items[item - waits->items];
}

/* For the owner of a lock that was never released, which so has not moved on to other work. */
static bool polls_throughout(const struct judge *judge, const struct wait_item *owner)
{
    return judge->waits->timeline.count && !wait_is_for_cpu(owner->kind) &&
           totals_of(judge, owner)->timeouts.weight >= judge->duration - judge->duration / 4;
}

static void mark_last_waits(struct judge *judge)
{
    struct waits *waits = judge->waits;
    size_t tasks = waits->profile->recording->threads.count;
    for (size_t task = 0; task < tasks; task++) {
        struct wait_item *last =
            waits->last_waits[task] ? writable(waits, waits->last_waits[task]) : NULL;
        if (last && (last->is_lasting = is_lasting(judge, last)))
            last->stuck = evidence_of_work(judge, last);
    }
    for (size_t task = 0; task < tasks; task++) {
        const struct wait_item *last = waits->last_waits[task];
        const struct wait_item *owner = last ? deadlocks_wait_of_owner(waits, last) : NULL;
        /* A state lasts only from the thread's last run, which may have been a retry. */
        bool may_be_older = owner && last->key->flags & WAIT_RETRIES && !waits->timeline.count;
        if (owner && (last->is_lasting || may_be_older) && !last->idle &&
            (owner->is_lasting || polls_throughout(judge, owner)))
            writable(waits, owner)->stuck = STUCK_HOLDS_LOCK;
    }
    CLEANUP(deadlocks_deinit) deadlocks cycles = deadlocks_of(waits);
    array_each (cycle, &cycles) {
        array_each (member, cycle)
            writable(waits, *member)->stuck = STUCK_HOLDS_LOCK;
    }
}

static void give_verdict(const struct judge *judge, struct wait_item *item)
{
    uint32_t task = judge->waits->tasks[item->key->thread];
    const struct wait_item *last = judge->waits->last_waits[task];
    if (is_timeout_before(item, last) && last->stuck && !item->lock &&
        (only_times_out(judge, last) || !last->is_lasting))
        item->stuck = last->stuck;
    if (item->stuck)
        item->idle = IDLE_NOT;
    if (item->stuck || item->idle || item->key->flags & WAIT_IS_RUNNING ||
        wait_stacks_read(judge->stacks, item->key->stack)->handler)
        return;
    bool is_long = item->is_lasting || (item->key->flags & WAIT_IS_SUPERSEDED &&
                                        recorded_sum(judge->waits, item).weight >= MIN_LASTING);
    if (wait_idle_is_possible(item->kind))
        item->is_unknown = is_long || is_dormant(judge, &judge->threads[task]);
    else
        item->is_unknown = is_long && item->kind == WAIT_NETWORK;
}

void wait_stuck_mark(struct waits *waits, struct wait_stacks *stacks)
{
    const struct recording *recording = waits->profile->recording;
    struct judge judge = {waits, stacks, recording->progress.duration,
                          heap_allocate(recording->threads.count, sizeof(*judge.threads)),
                          .released = heap_allocate(waits->locks.count, sizeof(*judge.released))};
    mark_followers(waits, stacks);
    add_up(&judge);
    mark_last_waits(&judge);
    for (size_t index = 0; index < waits->metric->groups.count; index++)
        give_verdict(&judge, &waits->items[index]);
    free(judge.threads);
    free(judge.released);
    map_deinit(&judge.longest);
}

const char *stuck_cause_key(enum stuck_cause cause)
{
    static const char *const keys[STUCK_CAUSE_COUNT] = {
        [STUCK_HOLDS_LOCK] = "holds_lock",
        [STUCK_IN_HANDLER] = "in_handler",
        [STUCK_PEER_WAITS] = "peer_waits",
    };
    return keys[cause];
}

const char *wait_item_verdict(const struct wait_item *item)
{
    if (item->idle)
        return "idle";
    if (item->stuck)
        return "stuck";
    return item->is_unknown ? "unknown" : NULL;
}
