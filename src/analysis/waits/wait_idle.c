#include "analysis/waits/wait_idle.h"

#include "os/os.h"

enum {
    /* A worker's loop lies no deeper than this in the user's code. */
    MAX_LOOP_DEPTH = 4,
    /* A dormant thread spends at most this part of its time in any other way. */
    STIRRING_FRACTION = 100,
};

/* A thread that wakes more often than this does something, if only to poll. */
#define DORMANT_WAIT (500 * MILLISECOND)

struct life {
    struct wait_sum resting;
    uint64_t stirring; /* nanoseconds in other waits */
    uint64_t sampled;  /* on a CPU, by the samples and then exactly */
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

/* The rest are never idle, however long they last: a lock, a disk, a peer, a CPU. */
static bool may_be_rest(enum wait_kind kind)
{
    return kind == WAIT_CONDITION || kind == WAIT_SLEEP || kind == WAIT_PIPE || kind == WAIT_OTHER;
}

static struct life *sum_lives(const struct waits *waits)
{
    const struct metric *metrics = waits->profile->table->metrics;
    struct life *lives = heap_allocate(waits->profile->recording->threads.count, sizeof(*lives));
    for (size_t index = 0; index < metrics[METRIC_WAIT].groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        const struct group_stats *stats = &metrics[METRIC_WAIT].stats.items[index];
        struct life *life = &lives[waits->tasks[item->key->thread]];
        if (may_be_rest(item->kind))
            wait_sum_add(&life->resting, &(struct wait_sum){stats->recorded_weight,
                                                            .count = stats->recorded_count});
        else if (!wait_is_for_cpu(item->kind))
            life->stirring += stats->recorded_weight;
    }
    array_each (group, &metrics[METRIC_CPU].groups)
        lives[waits->tasks[group->thread]].sampled += group->cost.weight;
    array_each (group, &metrics[METRIC_RUNNING].groups)
        lives[waits->tasks[group->thread]].running += group->cost.weight;
    return lives;
}

static bool is_dormant(const struct life *life, uint64_t duration)
{
    uint64_t busy = life->stirring + MAX(life->sampled, life->running);
    if (life->resting.weight < duration - duration / 10 ||
        busy > life->resting.weight / STIRRING_FRACTION)
        return false;
    /* An engine that polls has no count, and so only a thread that never ran is sure. */
    if (life->resting.count == 0)
        return !busy;
    return life->resting.count < 2 ||
           (double)life->resting.weight / life->resting.count >= (double)DORMANT_WAIT;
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

static enum idle_cause judge_stack(const struct waits *waits, const struct wait_item *item,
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
    if (!may_be_rest(item->kind))
        return IDLE_NOT;
    if (stack->in_pool)
        return IDLE_POOL;
    if (wait_rule_is_housekeeper(waits_thread(waits, item->key->thread)->name))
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
    AUTO_FREE struct life *lives = sum_lives(waits);
    uint64_t duration = waits->profile->recording->progress.duration;
    for (size_t index = 0; index < waits->item_count; index++) {
        struct wait_item *item = &waits->items[index];
        if (item->is_request)
            continue;
        item->idle = judge_stack(waits, item, wait_stacks_read(stacks, item->key->stack));
        if (!item->idle && may_be_rest(item->kind) &&
            is_dormant(&lives[waits->tasks[item->key->thread]], duration))
            item->idle = IDLE_DORMANT;
    }
}
