/* Compares the slowest busy stretches of each group of threads with its usual ones. */
#pragma once

#include "analysis/bursts/stretches.h"

enum {
    SLOW_KEPT_STRETCHES = 5,
    SLOW_KEPT_FUNCTIONS = 8,
};

/* The times include those of the functions that it calls. */
struct slow_function {
    uint32_t function;
    uint64_t in_slow;
    uint64_t in_usual;
    double excess; /* its share of the slow stretches, less its share of the usual ones */
};

struct slow_group {
    const struct thread_group *group;
    uint64_t median; /* the length of a busy stretch */
    size_t slow_count;
    uint64_t slow_time;
    size_t usual_count;
    uint64_t usual_time;
    struct stretch slowest[SLOW_KEPT_STRETCHES];
    size_t kept;
    struct slow_function functions[SLOW_KEPT_FUNCTIONS]; /* by their excess */
    size_t function_count;
};

typedef ARRAY(struct slow_group) slow_groups;

/* Those that have slow stretches, by their slowest. The caller frees the array. */
slow_groups slow_stretches_of(struct stretch_walker *walker);
