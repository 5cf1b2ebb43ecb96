/* Adds up a recording's records of CPU load as they are read, within a filter's time ranges. Zeroed
 * totals are empty. */
#pragma once

#include "analysis/filter.h"
#include "base/intern.h"
#include "model/cpu_load.h"

struct load_totals {
    uint64_t length; /* of the stretches; 0 if the recording has none */
    uint64_t amounts[LOAD_AMOUNT_COUNT];
    /* The same, of the stretches in which the allowed CPUs had next to no idle time. */
    uint64_t saturated[LOAD_AMOUNT_COUNT];
    ARRAY(struct neighbour) neighbours; /* in those stretches; their number is bounded */
    struct map positions;               /* (pid, name) -> in `neighbours`, from 1 */
    struct intern_table names;
};

/* A stretch that lies partly in the time ranges counts in proportion. */
void load_totals_add(struct load_totals *totals, const struct cpu_load *load,
                     const struct filter *filter);
void load_totals_deinit(struct load_totals *totals);
