/* Chooses the period that keeps the cost of sampling within --max-overhead. Start from the first
 * three fields. */
#pragma once

#include <stdint.h>

/* Nanoseconds so far. */
struct governor_reading {
    uint64_t elapsed; /* without the pauses */
    uint64_t sampled; /* the target's CPU time */
    uint64_t held;    /* taken from its threads */
    uint64_t own;     /* our CPU time for the samples */
};

struct governor {
    double limit; /* a fraction */
    uint64_t shortest_period;
    uint64_t period;
    double overhead; /* at the last update */
    struct governor_reading last;
};

/* Returns a new period, or 0 to keep it. */
uint64_t governor_update(struct governor *governor, struct governor_reading now);
