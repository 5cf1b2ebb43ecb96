/* The counted calls of the threads that pass a filter, by function and by caller. */
#pragma once

#include "analysis/profile.h"
#include "model/call.h"

struct function_calls {
    uint64_t calls;
    uint64_t recursive_calls; /* those that it made itself */
    uint64_t tail_calls;
    unsigned flags; /* of its marks; 0 if nobody tried to count it */
    struct time_range counted;
};

struct call_edge {
    uint32_t caller; /* FUNCTION_TRUNCATED if unknown */
    uint32_t callee;
    uint64_t calls;
    uint64_t tail_calls;
    struct cost cost; /* left for whoever knows it */
    bool is_inlined;  /* the caller has a copy of the callee */
};

struct call_counts {
    struct function_calls *functions; /* by the catalog's numbers */
    ARRAY(struct call_edge) edges;
    struct map places;
    uint64_t total;
    size_t function_count; /* of those that were counted */
    size_t lower_bound_count;
    size_t estimated_count;
    uint64_t first_time; /* when counting began */
};

void call_counts_init(struct call_counts *counts, const struct profile *profile);
void call_counts_deinit(struct call_counts *counts);

/* Such as "parse (lower bound), hash (estimate)", or NULL if all are exact. The caller frees it. */
char *call_counts_name_inexact(const struct profile *profile);

struct call_ends {
    uint32_t caller;
    uint32_t callee;
    bool is_recursive;
};

/* Of a sample of calls with this stack and these flags. */
struct call_ends call_counts_ends(const struct profile *profile, uint32_t stack, unsigned flags);

/* Adds the edge if it is new. The result lasts until the next call. */
struct call_edge *call_counts_edge(struct call_counts *counts, uint32_t caller, uint32_t callee);

static inline bool call_counts_has(const struct function_calls *function)
{
    return function->calls || (function->flags & CALL_BEGINS);
}

/* Prepares a profile of METRIC_CALLS, whose stacks must end in the caller and the callee whatever
 * is inlined there or hidden by --frames. */
MUST_CHECK struct error *call_counts_weigh(struct profile *profile);
