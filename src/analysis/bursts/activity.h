/* What each thread did, in the order of time: its CPU samples and its waits as one series of steps.
 * Threads that do the same job form a group. It borrows all that it is given. */
#pragma once

#include "analysis/bursts/tick_log.h"
#include "analysis/waits/wait_stacks.h"
#include "analysis/waits/waits.h"

enum function_trait {
    TRAIT_IS_USERS = 1 << 0,
    TRAIT_HANDLES_REQUEST = 1 << 1,
    TRAIT_AWAITS_CLIENTS = 1 << 2, /* as accept and epoll_wait do */
    TRAIT_STARTS_UP = 1 << 3,      /* it loads code */
    TRAIT_COLLECTS = 1 << 4,       /* garbage */
    TRAIT_IS_KNOWN = 1 << 5,
};

/* Threads that start in the same function, and whose names differ only in their digits. */
struct thread_group {
    const uint32_t *tasks;
    size_t count;
    bool serves;        /* it is seen in a request handler, or waiting for clients */
    bool has_idle_loop; /* it has a known place at which it waits for work */
    bool is_background; /* it is a runtime's own, or has such a role in a server */
    double blocks;      /* the number of its waits, but for those for a CPU */
};

struct activity {
    const struct profile *profile;
    const struct filter *filter;
    const struct waits *waits; /* NULL for a recording without them */
    const struct gc_log *gc;
    struct wait_stacks *stacks;
    struct logged_tick *ticks; /* of the threads that pass the filter, by task and then by time */
    size_t *firsts;            /* of each task's ticks, and then their end */
    uint8_t *traits;           /* by function */
    uint32_t *members;         /* the tasks, by group */
    ARRAY(struct thread_group) groups;
    bool gaps_are_exact; /* the engine marks the gaps in which a thread did not block */
};

void activity_init(struct activity *activity, struct wait_stacks *stacks,
                   const struct filter *filter, const struct tick_log *log,
                   const struct waits *waits, const struct gc_log *gc);
void activity_deinit(struct activity *activity);

/* A set of enum function_trait. */
unsigned activity_find_traits(const struct activity *activity, uint32_t number);

static inline unsigned activity_traits(const struct activity *activity, uint32_t function)
{
    return activity->traits[function] ?: activity_find_traits(activity, function);
}
