/* Finds what to measure two recordings against, and then judges any part of them.
 *
 * A function that grows lowers the share of all others, and a faster machine lowers the time of
 * all. So by default the yardstick is the code that kept its proportions: all of it at first, less
 * whatever stands out most from the rest, until nothing does. */
#pragma once

#include "analysis/diff/noise.h"

struct diff_judge {
    struct diff_yardstick yardstick;
    struct diff_totals recorded; /* every leaf */
    struct diff_totals passing;  /* those that pass the filter */
    double depth;                /* the mean number of functions on a stack */
    bool trusts_totals;
};

/* Marks the tree's steady leaves, and borrows the tree. Each side must have some weight. Without
 * `trusts_totals`, only a function's own time can stand out. */
void diff_judge_init(struct diff_judge *judge, struct diff_tree *tree, size_t function_count,
                     const struct diff_source sources[DIFF_SIDES], enum diff_basis basis,
                     bool trusts_totals);
void diff_judge_deinit(struct diff_judge *judge);

/* The noise allows for all the other subjects of the ledger being measured too. */
struct diff_measure diff_judge_measure(const struct diff_judge *judge,
                                       const struct diff_totals *totals,
                                       struct diff_subject subject);

/* The noise of what passes the filter, without the allowance for time that the machine governs. */
double diff_judge_noise_of_program(const struct diff_judge *judge, struct diff_subject subject);

/* 1 if it grew beyond the noise, -1 if it shrank, and otherwise 0. */
int diff_judge_direction(const struct diff_judge *judge, const struct diff_totals *totals,
                         struct diff_subject subject);

/* The least growth of the function's own time that would count, as a part of that time; or
 * INFINITY if there is nothing to measure it against. */
double diff_judge_sensitivity(const struct diff_judge *judge, uint32_t function);

/* Whether too little is left without it, so that most of a change in it passes for more work. */
bool diff_judge_is_own_yardstick(const struct diff_judge *judge, struct diff_subject subject);
