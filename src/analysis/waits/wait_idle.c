#include "analysis/waits/wait_idle.h"

#include "os/os.h"

enum {
    /* A worker's loop lies no deeper than this in the user's code. */
    MAX_LOOP_DEPTH = 4,
    /* A dormant thread spends at most this part of its time in any other way. */
    DORMANT_BUSY_DIVISOR = 100,
};

/* A thread that wakes more often than this does something, if only to poll. */
#define MIN_DORMANT_WAIT (500 * MILLISECOND)

struct thread_totals {
    struct wait_sum maybe_idle;
    uint64_t other_waits; /* nanoseconds in other waits */
    uint64_t sampled;     /* on a CPU, by the samples and then exactly */
    uint64_t running;
};

const char *idle_cause_key(enum idle_cause cause)
{
    static const char *const keys[IDLE_CAUSE_COUNT] = {
        [IDLE_POLL] = "poll", [IDLE_LISTEN] = "listen",   [IDLE_CHILD] = "child",
        [IDLE_POOL] = "pool", [IDLE_RUNTIME] = "runtime", [IDLE_DORMANT] = "dormant",
    };
    return keys[cause];
}

/* A wait for a lock, a disk, the network or a CPU is never idle, however long it lasts. */
static bool may_be_idle(enum wait_kind kind)
{
    return kind == WAIT_CONDITION || kind == WAIT_SLEEP || kind == WAIT_PIPE || kind == WAIT_OTHER;
}

static struct thread_totals *sum_threads(const struct waits *waits)
{
    const struct metric *metrics = waits->profile->table->metrics;
    struct thread_totals *all_totals =
        heap_allocate(waits->profile->recording->threads.count, sizeof(*all_totals));
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        const struct group_stats *stats = &waits->metric->stats.items[index];
        struct thread_totals *totals = &all_totals[waits->tasks[item->key->thread]];
        if (may_be_idle(item->kind))
            wait_sum_add(&totals->maybe_idle, &(struct wait_sum){stats->recorded_weight,
                                                                 .count = stats->recorded_count});
        else if (!wait_is_for_cpu(item->kind))
            totals->other_waits += stats->recorded_weight;
    }
    array_each (group, &metrics[METRIC_CPU].groups)
        all_totals[waits->tasks[group->thread]].sampled += group->cost.weight;
    array_each (group, &metrics[METRIC_RUNNING].groups)
        all_totals[waits->tasks[group->thread]].running += group->cost.weight;
    return all_totals;
}

static bool is_dormant(const struct thread_totals *totals, uint64_t duration)
{
    uint64_t busy = totals->other_waits + MAX(totals->sampled, totals->running);
    if (totals->maybe_idle.weight < duration - duration / 10 ||
        busy > totals->maybe_idle.weight / DORMANT_BUSY_DIVISOR)
        return false;
    /* An engine that polls does not count waits, so the thread must never have run. */
    if (totals->maybe_idle.count == 0)
        return !busy;
    return totals->maybe_idle.count < 2 ||
           (double)totals->maybe_idle.weight / totals->maybe_idle.count >= (double)MIN_DORMANT_WAIT;
}

/* The thread's own first function waits, or one near it that is named for getting work. */
static bool waits_for_work(const struct waits *waits, const struct wait_item *item,
                           const struct wait_stack *stack)
{
    const struct thread *thread = waits_thread(waits, item->key->thread);
    if (item->kind != WAIT_CONDITION || stack->user_depth > MAX_LOOP_DEPTH ||
        thread->pid == thread->tid || (stack->rule && stack->rule->flags & RULE_AWAITS))
        return false;
    return (stack->user_depth <= 1 && !stack->is_managed) ||
           wait_rule_takes_work(waits_function(waits, stack->user)) ||
           wait_rule_takes_work(waits_function(waits, stack->called));
}

static enum idle_cause classify_stack(const struct waits *waits, const struct wait_item *item,
                                      const struct wait_stack *stack)
{
    unsigned flags = stack->rule ? stack->rule->flags : 0;
    if (item->key->flags & WAIT_LISTENS ||
        (flags & RULE_LISTENS && item->kind == stack->rule->kind))
        return IDLE_LISTEN;
    if (item->kind == WAIT_POLL)
        return IDLE_POLL;
    if (item->kind == WAIT_CHILD || (flags & RULE_JOINS && item->kind == WAIT_CONDITION))
        return IDLE_CHILD;
    if (!may_be_idle(item->kind))
        return IDLE_NOT;
    if (stack->in_pool)
        return IDLE_POOL;
    if (wait_rule_is_internal_thread(waits_thread(waits, item->key->thread)->name))
        return IDLE_RUNTIME;
    /* What is missing from a cut stack may be a request. */
    if (item->key->end != STACK_WHOLE || !item->key->stack)
        return IDLE_NOT;
    if (!stack->user)
        return IDLE_RUNTIME;
    return waits_for_work(waits, item, stack) ? IDLE_POOL : IDLE_NOT;
}

void wait_idle_mark(struct waits *waits, struct wait_stacks *stacks)
{
    AUTO_FREE struct thread_totals *all_totals = sum_threads(waits);
    uint64_t duration = waits->profile->recording->progress.duration;
    for (size_t index = 0; index < waits->item_count; index++) {
        struct wait_item *item = &waits->items[index];
        if (item->is_request)
            continue;
        item->idle = classify_stack(waits, item, wait_stacks_read(stacks, item->key->stack));
        if (!item->idle && may_be_idle(item->kind) &&
            is_dormant(&all_totals[waits->tasks[item->key->thread]], duration))
            item->idle = IDLE_DORMANT;
    }
}
