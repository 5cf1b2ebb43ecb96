/* The stacks of two recordings as one tree of matched functions, with their samples by batch. */
#pragma once

#include "analysis/diff/match.h"

/* In place of a function's new number: it counts as part of whatever called it. */
#define DIFF_IN_CALLER UINT32_MAX

/* Call 0 is the root, and a caller has a lower number than its callees. */
struct diff_call {
    uint32_t function;
    uint32_t parent;
};

struct diff_piece {
    struct cost cost;
    uint32_t next; /* of the same leaf, or 0 */
    uint8_t side;
    uint8_t batch;
};

/* The samples that end in one call, and that all pass or all fail the filter. */
struct diff_leaf {
    struct cost cost[DIFF_SIDES];
    uint32_t call;
    uint32_t first_piece;
    bool passes;
    bool is_machine_noise; /* see machine.h */
    bool is_steady;        /* it is among the code that the rest is measured against */
    bool is_explained;     /* a change that has been found covers it */
};

struct diff_tree {
    ARRAY(struct diff_call) calls;
    ARRAY(struct diff_leaf) leaves;
    ARRAY(struct diff_piece) pieces; /* number 0 is blank */
};

/* What a comparison needs of each recording. */
struct diff_source {
    const struct profile *profile;
    const struct time_bins *batches;
    /* By the recording's stack numbers: those that pass --module and --function. The others still
     * serve to measure against. NULL if none passes. */
    const bool *stacks;
};

/* `new_numbers` gives for each matched function the one that it counts as. Initialises `tree`,
 * which needs diff_tree_deinit even after an error. */
MUST_CHECK struct error *diff_tree_init(struct diff_tree *tree,
                                        const struct diff_source sources[DIFF_SIDES],
                                        const struct diff_match *match,
                                        const uint32_t *new_numbers);
void diff_tree_deinit(struct diff_tree *tree);
