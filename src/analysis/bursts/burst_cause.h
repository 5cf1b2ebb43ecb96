/* What a burst's threads did in it, and for a stall what the thread that they waited for did. */
#pragma once

#include "analysis/bursts/rare_bursts.h"

/* The time in one of the user's functions, with the libraries that it calls. */
struct burst_place {
    uint32_t function; /* 0 if there is none */
    uint64_t time;
    const struct wait_item *wait; /* one of its main waits; NULL if it mostly ran */
    uint32_t stack;               /* one of its stacks */
};

struct burst_cause {
    struct burst_place own;
    struct burst_place holder; /* of the lock, or the waker of the condition */
    uint32_t release;          /* the function in which that thread ended the wait, or 0 */
    bool is_noise; /* of the machine: the holder had no CPU, or a usual wait was a little slow */
};

/* Of its longest stretch. */
struct burst_cause burst_cause_of(const struct activity *activity, const struct burst *burst);
