/* One metric of a sample table, seen through a filter: what every view and export starts from.
 *
 * It borrows the table. One table can serve several profiles with different filters. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/cpu_clock.h"
#include "analysis/selection.h"

struct profile {
    const struct sample_table *table;
    const struct recording *recording;
    const struct metric *metric;
    enum selection_scope scope;
    enum filter_frames frames; /* that its trees show */
    struct catalog catalog;
    struct selection selection;
    struct cost total;     /* of the selection's groups; only SELECT_ANY_METRIC may leave it zero */
    struct call_tree tree; /* of those groups, after profile_build_tree */
    cpu_clocks_by_thread clocks;
};

/* Weighs the table's weighed metric. Initialises `profile`, which needs profile_deinit even after
 * an error. */
MUST_CHECK struct error *profile_init(struct profile *profile, const struct sample_table *table,
                                      const struct filter *filter, enum selection_scope scope,
                                      struct log *log);
void profile_deinit(struct profile *profile);

/* Takes over the groups, in place of the selection's. Any tree must then be built again. */
void profile_replace_groups(struct profile *profile, sample_groups groups);

MUST_CHECK struct error *profile_build_tree(struct profile *profile, const struct filter *filter);

static inline bool profile_weighs(const struct profile *profile, enum metric_id id)
{
    return profile->metric == &profile->table->metrics[id];
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t call)
{
    return &profile->catalog.functions.items[profile->tree.calls.items[call].function];
}
