/* A tally seen through a filter: what every view and every export starts from.
 *
 * It borrows the tally. One tally can serve several profiles with different filters. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/selection.h"

struct profile {
    const struct tally *tally;
    const struct recording *recording;
    enum metric metric;
    struct catalog catalog;
    struct selection selection;
    struct call_tree tree;
    struct cost total; /* of the samples that pass the filter; only METRIC_ANY may have none */
    cpu_clocks_by_thread clocks;
};

/* Initialises `profile`, which needs profile_deinit even after an error. */
MUST_CHECK struct error *profile_init(struct profile *profile, const struct tally *tally,
                                      const struct filter *filter, enum metric metric,
                                      struct log *log);
void profile_deinit(struct profile *profile);

/* Takes over the entries, which are some of those that passed the filter, in place of them all. */
MUST_CHECK struct error *profile_narrow(struct profile *profile, tally_entries entries,
                                        const struct filter *filter);

static inline const struct function *profile_function(const struct profile *profile, uint32_t call)
{
    return &profile->catalog.functions.items[profile->tree.calls.items[call].function];
}
