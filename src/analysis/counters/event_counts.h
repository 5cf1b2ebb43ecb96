/* The events that pass a profile's filter: in all, and by the function in which they happened.
 * Arrays of costs are in the order of the table's events. It borrows from the profile. */
#pragma once

#include "analysis/profile.h"

struct event_row {
    const struct function *function;
    struct cost cpu;
    struct cost *events;
    double weight; /* its largest share of any one event, or of the CPU time */
};

struct event_counts {
    struct cost *sampled;
    struct cost *totals;          /* those, and the weight that was counted in no function */
    ARRAY(struct event_row) rows; /* the heaviest first */
};

/* From 0 to 1: how much a row's share of the event counts in the order of the rows. */
double event_counts_rank_factor(const struct metric_list *events, const struct metric *event);

/* Fills in all but the rows. */
void event_counts_init(struct event_counts *counts, const struct profile *profile);
MUST_CHECK struct error *event_counts_add_rows(struct event_counts *counts,
                                               const struct profile *profile,
                                               const struct filter *filter);
void event_counts_deinit(struct event_counts *counts);
