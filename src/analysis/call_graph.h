/* Who calls whom, wherever in the tree that happens. The caller frees each array. */
#pragma once

#include "analysis/profile.h"

enum {
    CALL_CHAIN_LENGTH = 4,
};

enum call_direction {
    CALL_TO_CALLERS,
    CALL_TO_CALLEES,
    /* From system code up to the nearest user code, or else to FUNCTION_SYSTEM. */
    CALL_TO_ORIGINS,
};

/* A function's way to its neighbours, and the samples that take it. */
struct call_path {
    uint32_t function;
    uint32_t count;
    const struct function *steps[CALL_CHAIN_LENGTH]; /* the nearest first */
    uint8_t gaps;        /* a bit for each step before which callers are left out */
    const char *process; /* where the stack has no user code to lead to, or else NULL */
    bool continues;      /* there are callers beyond the last */
    struct cost cost;
    uint64_t self; /* of a path of one step: the weight of the samples that end in its callee */
};

/* Sorted by function number, and then the costliest first. */
typedef ARRAY(struct call_path) call_paths;

/* Paths of one step. A sample counts once for a pair, however often its stack repeats the pair. */
call_paths call_graph_neighbours(const struct profile *profile, enum call_direction direction);

/* Each function's self cost, split by its nearest callers. Direct recursion takes no steps.
 * Under a filter by module, a chain from system code skips to that module, and then to user code.
 */
call_paths call_graph_chains(const struct profile *profile);

/* Returns the function's first path, and counts them. */
const struct call_path *call_paths_of(const call_paths *paths, uint32_t function, size_t *count);
