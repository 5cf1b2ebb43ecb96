/* What VTune's reports are made of: amounts of several measures, each at its place in the call tree
 * of a query's profile. It borrows the query. */
#pragma once
#include "report/caveats.h"

struct measure {
    const char *title;
    bool is_time; /* in nanoseconds, whose sums are exact; otherwise it is a count */
    double total;
};

struct measurement {
    double amount;
    uint32_t measure;
    struct sample_group group;
    const char *object; /* that was waited for, or NULL */
    /* Where its stack ends in the tree: */
    uint32_t call;
    const struct location *location; /* or NULL */
};

/* Where a function lies. */
struct function_origin {
    const char *file; /* NULL if unknown */
    uint64_t start;
    uint64_t rank; /* of the frame that gave these; the highest is nearest the function's start */
};

struct dataset_options {
    bool of_events;      /* and not of the CPU time and the waits */
    bool counts_samples; /* in place of times and events */
    bool hides_inlined;
};

struct dataset {
    struct query *query;
    ARRAY(struct measure) measures; /* the first one orders the tree */
    ARRAY(struct measurement) measurements;
    caveat_list caveats;             /* of the profile as it was before */
    struct function_origin *origins; /* by function */
    struct arena storage;
};

/* The query has been analysed. This replaces its profile's groups with those of the measurements,
 * and to hide inlined calls takes them out of its names. Initialises `dataset`, which needs
 * dataset_deinit even after an error. */
MUST_CHECK struct error *dataset_init(struct dataset *dataset, struct query *query,
                                      struct dataset_options options);
void dataset_deinit(struct dataset *dataset);

static inline const struct call_tree *dataset_tree(const struct dataset *dataset)
{
    return &dataset->query->profile.tree;
}

/* Builds the profile's tree and the totals again, after measurements were removed. */
MUST_CHECK struct error *dataset_arrange(struct dataset *dataset);

/* For each call, the amount of one measure that ends there, or with `with_callees` that passes
 * through it. The caller frees it. */
NEVER_NULL double *dataset_by_call(const struct dataset *dataset, size_t measure,
                                   bool with_callees);
