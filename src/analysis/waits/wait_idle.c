#include "analysis/waits/wait_idle.h"

enum {
    /* A worker's loop lies no deeper than this in the user's code. */
    MAX_LOOP_DEPTH = 4,
};

const char *idle_cause_key(enum idle_cause cause)
{
    static const char *const keys[IDLE_CAUSE_COUNT] = {
        [IDLE_POLL] = "poll", [IDLE_LISTEN] = "listen",   [IDLE_CHILD] = "child",
        [IDLE_POOL] = "pool", [IDLE_RUNTIME] = "runtime",
    };
    return keys[cause];
}

/* The thread's own first function waits, or one near it that is named for getting work. */
static bool waits_for_work(const struct waits *waits, const struct wait_stacks *stacks,
                           const struct wait_item *item, const struct wait_stack *stack)
{
    const struct thread *thread = waits_thread(waits, item->key->thread);
    if (item->kind != WAIT_CONDITION || stack->user_depth > MAX_LOOP_DEPTH ||
        thread->pid == thread->tid || wait_stack_awaits(stack) || stack->roles.in_task)
        return false;
    return (stack->user_depth <= 1 && !stack->is_managed) || wait_stacks_takes_work(stacks, stack);
}

static enum idle_cause classify(const struct waits *waits, struct wait_stacks *stacks,
                                const struct wait_item *item)
{
    const struct wait_stack *stack = wait_stacks_read(stacks, item->key->stack);
    unsigned flags = stack->rule ? stack->rule->flags : 0;
    if (item->key->flags & (WAIT_LISTENS | WAIT_FOR_CLIENT) ||
        (flags & RULE_LISTENS && item->kind == stack->rule->kind))
        return IDLE_LISTEN;
    if (stack->handler || item->key->flags & WAIT_IS_RUNNING)
        return IDLE_NOT;
    if (item->kind == WAIT_POLL)
        return IDLE_POLL;
    if (item->kind == WAIT_CHILD || (flags & RULE_JOINS && item->kind == WAIT_CONDITION))
        return IDLE_CHILD;
    if (!wait_idle_is_possible(item->kind))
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
    return waits_for_work(waits, stacks, item, stack) ? IDLE_POOL : IDLE_NOT;
}

void wait_idle_mark(struct waits *waits, struct wait_stacks *stacks)
{
    for (size_t index = 0; index < waits->metric->groups.count; index++)
        waits->items[index].idle = classify(waits, stacks, &waits->items[index]);
}
