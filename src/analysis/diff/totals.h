/* Some of a diff tree's leaves, added up for each function by side and batch. */
#pragma once

#include "analysis/diff/tree.h"

enum diff_scope {
    DIFF_SELF,
    DIFF_TOTAL,
    DIFF_SCOPES,
};

/* A function's own time, or that with its callees'. The root's total is everything. */
struct diff_subject {
    uint32_t function;
    enum diff_scope scope;
};

struct diff_series {
    struct cost cost[DIFF_SIDES];
    /* The parts of the weight in leaves that are so marked: */
    uint64_t steady[DIFF_SIDES];
    uint64_t machine_noise[DIFF_SIDES];
    uint64_t batches[DIFF_SIDES][DIFF_MAX_BATCHES];
};

struct diff_totals {
    struct diff_tree *tree;
    size_t function_count;
    struct diff_series **series; /* by function and then scope; NULL until it has samples */
    uint64_t *last_visit;        /* by function, so that one that recurses counts once */
    uint64_t visit;
    struct arena storage;
};

/* The leaves that the totals start with. */
enum diff_leaves {
    DIFF_RECORDED, /* all */
    DIFF_PASSING,
    DIFF_STEADY,
};

/* Borrows the tree. */
void diff_totals_init(struct diff_totals *totals, struct diff_tree *tree, size_t function_count,
                      enum diff_leaves leaves);
void diff_totals_deinit(struct diff_totals *totals);

/* The leaf must be in the totals, and as steady as it was at the start. */
void diff_totals_remove(struct diff_totals *totals, const struct diff_leaf *leaf);

/* For each call, whether the samples that end there are the subject's. The caller frees it. */
NEVER_NULL bool *diff_totals_calls_of(const struct diff_totals *totals,
                                      struct diff_subject subject);

/* Never NULL. It changes with the totals. */
const struct diff_series *diff_totals_series(const struct diff_totals *totals,
                                             struct diff_subject subject);

static inline const struct diff_series *diff_totals_whole(const struct diff_totals *totals)
{
    return diff_totals_series(totals, (struct diff_subject){FUNCTION_ROOT, DIFF_TOTAL});
}

/* Whether both recordings have the function on some stack. */
static inline bool diff_totals_is_shared(const struct diff_totals *totals, uint32_t function)
{
    const struct diff_series *series =
        diff_totals_series(totals, (struct diff_subject){function, DIFF_TOTAL});
    return series->cost[DIFF_BEFORE].weight && series->cost[DIFF_AFTER].weight;
}
