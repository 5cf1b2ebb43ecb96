/* Chooses the reference that puts two recordings on one scale, and then tests whether any part of
 * them changed by more than the noise.
 *
 * A function that grows lowers the share of all others, and a faster machine lowers the time of
 * all. So by default the reference is the code that kept its proportions: it starts as all the
 * code, and the largest outlier is removed from it until there is none. */
#pragma once

#include "analysis/diff/noise.h"

struct diff_significance {
    struct diff_reference reference;
    struct diff_totals recorded; /* every leaf */
    struct diff_totals passing;  /* those that pass the filter */
    double depth;                /* the mean number of functions on a stack */
    bool trusts_totals;
};

/* Marks the tree's steady leaves, and borrows the tree. Each side must have some weight. Without
 * `trusts_totals`, only a function's own time can stand out. */
void diff_significance_init(struct diff_significance *test, struct diff_tree *tree,
                            size_t function_count, const struct diff_source sources[DIFF_SIDES],
                            enum diff_basis basis, bool trusts_totals);
void diff_significance_deinit(struct diff_significance *test);

/* The noise allows for all the other subjects of the totals being measured too. */
struct diff_measure diff_significance_measure(const struct diff_significance *test,
                                              const struct diff_totals *totals,
                                              struct diff_subject subject);

/* The noise of what passes the filter, without the allowance for time that the machine dominates.
 */
double diff_significance_noise_of_program(const struct diff_significance *test,
                                          struct diff_subject subject);

/* 1 if it grew beyond the noise, -1 if it shrank, and otherwise 0. */
int diff_significance_direction(const struct diff_significance *test,
                                const struct diff_totals *totals, struct diff_subject subject);

/* The least growth of the function's own time that would count, as a part of that time; or
 * INFINITY if there is nothing to measure it against. */
double diff_significance_sensitivity(const struct diff_significance *test, uint32_t function);

/* Whether too little is left without it, so that most of a change in it passes for more work. */
bool diff_significance_dominates_reference(const struct diff_significance *test,
                                           struct diff_subject subject);
