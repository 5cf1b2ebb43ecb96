/* What VTune's reports are made of: amounts of several measures, each at its place in one call
 * tree. It borrows the input. */
#pragma once

#include "cli/input.h"

struct measure {
    const char *title;
    bool is_time; /* in nanoseconds, whose sums are exact; otherwise it is a count */
    double total;
};

struct fact {
    double amount;
    uint32_t measure;
    struct tally_entry entry;
    const char *object; /* that was waited for, or NULL */
    /* Where its stack ends in the tree: */
    uint32_t call;
    const struct location *location; /* or NULL */
};

/* Where a function lies. */
struct function_home {
    const char *file; /* NULL if unknown */
    uint64_t start;
    uint64_t rank; /* of the frame that told us; the highest is nearest the function's start */
};

struct dataset_options {
    bool of_events;      /* and not of the CPU time and the waits */
    bool counts_samples; /* in place of times and events */
    bool hides_inlined;
};

struct dataset {
    const struct input *input;
    ARRAY(struct measure) measures; /* the first one orders the tree */
    ARRAY(struct fact) facts;
    struct call_tree tree;
    struct function_home *homes; /* by function */
    struct arena storage;
};

/* The input has been analysed. To hide inlined calls it takes them out of the input's names.
 * Initialises `dataset`, which needs dataset_deinit even after an error. */
MUST_CHECK struct error *dataset_init(struct dataset *dataset, struct input *input,
                                      struct dataset_options options);
void dataset_deinit(struct dataset *dataset);

/* Works out the tree and the totals anew, after facts were removed. */
MUST_CHECK struct error *dataset_arrange(struct dataset *dataset);

/* For each call, the amount of one measure that ends there, or with `with_callees` that passes
 * through it. The caller frees it. */
NEVER_NULL double *dataset_by_call(const struct dataset *dataset, size_t measure,
                                   bool with_callees);
