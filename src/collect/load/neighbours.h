/* Finds the processes outside the target that use the most of its CPUs. It reads their CPU totals
 * and their names, which need no access to them. */
#pragma once

#include "base/intern.h"
#include "model/cpu_load.h"
#include "process/cpu_usage.h"
#include "process/processors.h"

/* A zeroed one has read nothing. */
struct neighbour_finder {
    struct map totals; /* pid -> its CPU time at the last reading, plus one */
    struct intern_table names;
};

/* Follows the meter's reading. With a load, it fills in the neighbours and LOAD_PROFILER, unless
 * this is the first call. `allowed` is NULL for all CPUs. The names are the finder's. */
void neighbour_finder_read(struct neighbour_finder *finder, const struct cpu_usage_meter *meter,
                           const struct processor_set *allowed, struct cpu_load *load);

/* Makes the next call the first. */
void neighbour_finder_forget(struct neighbour_finder *finder);

void neighbour_finder_deinit(struct neighbour_finder *finder);
