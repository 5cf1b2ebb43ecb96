/* The events that pass a profile's filter: in all, and by the function in which they happened.
 * Arrays of costs are in the order of the tally's events. It borrows from the profile. */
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
    uint64_t *unsampled;          /* counted, but in no function */
    ARRAY(struct event_row) rows; /* the weightiest first */
};

/* Fills in all but the rows. */
void event_counts_init(struct event_counts *counts, const struct profile *profile);
MUST_CHECK struct error *event_counts_add_rows(struct event_counts *counts,
                                               const struct profile *profile,
                                               const struct filter *filter);
void event_counts_deinit(struct event_counts *counts);
