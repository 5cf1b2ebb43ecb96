/* What changed between two recordings. It borrows from its sources. */
#pragma once

#include "analysis/diff/significance.h"

enum diff_verdict {
    DIFF_SAME,
    DIFF_UNCLEAR, /* within the noise, which leaves room for a large change */
    DIFF_GREW,
    DIFF_NEW,
    DIFF_SHRANK,
    DIFF_GONE,
};

/* A stable word, such as "grew". */
const char *diff_verdict_key(enum diff_verdict verdict);

static inline bool diff_is_change(enum diff_verdict verdict)
{
    return verdict != DIFF_SAME && verdict != DIFF_UNCLEAR;
}

struct diff_row {
    struct diff_subject subject;
    const struct diff_function *function;
    const struct diff_function *caller; /* through which most of a change came, or NULL */
    enum diff_verdict verdict;
    struct diff_measure measure;
    struct cost cost[DIFF_SIDES];
};

struct diff {
    struct diff_match match;
    uint32_t *new_numbers; /* as for diff_tree_init: they differ where time only changed its name */
    struct diff_tree tree;
    struct diff_significance test;
    struct diff_row whole; /* all that passes the filter */
    /* The changes, the greatest growth first and then the greatest saving. After those come the
     * other functions with time of their own, by the size of their difference. */
    ARRAY(struct diff_row) rows;
    size_t change_count;
    /* The unclear subject that differs most: a function's own time if any is unclear, else a total,
     * else the whole. Zeroed if there is none. */
    struct diff_row most_unclear;
    double cut_shares[DIFF_SIDES];  /* of the weight, in stacks that are not whole */
    const struct diff_row *hottest; /* in BEFORE, of the rows that are no change; or NULL */
    double sensitivity;             /* of that function: see diff_significance_sensitivity */
};

/* Initialises `diff`, which needs diff_deinit even after an error. */
MUST_CHECK struct error *diff_init(struct diff *diff, const struct diff_source sources[DIFF_SIDES],
                                   enum diff_basis basis);
void diff_deinit(struct diff *diff);

/* Whether the hottest function is so much of the time that no change in it could show. */
bool diff_lacks_reference(const struct diff *diff);

/* A change or its noise as a percentage of all that passes the filter in BEFORE, or of AFTER's if
 * BEFORE has none. */
double diff_percent(const struct diff *diff, double weight);

/* The change as a percentage of the row's own time before; INFINITY if it had none. */
double diff_growth(const struct diff_row *row);

/* The change, or else the whole, that grew by more than that percentage; or NULL. */
const struct diff_row *diff_excess(const struct diff *diff, double percent);
