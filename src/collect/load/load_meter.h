/* Measures the load of the target's CPUs between two readings of its CPU clocks, and keeps that
 * until it is written. */
#pragma once

#include "collect/load/neighbours.h"
#include "collect/recording_output.h"

/* A zeroed one has read nothing. */
struct load_meter {
    /* Reads other processes only while the target waits, and so misses them for one stretch. */
    bool is_frugal;
    bool names_always;         /* for an engine that may see waits which the readings miss */
    processor_list processors; /* as last read, as are the next three */
    uint64_t wanted;
    uint64_t stolen;
    uint64_t throttled;
    struct neighbour_finder neighbours;
    ARRAY(struct cpu_load) pending; /* with times on the clock of os_monotonic_time */
};

/* Follows each reading of `usage`. `taken` has the totals of that moment. `is_wanted` is false if
 * no samples were being taken since the reading before. */
void load_meter_read(struct load_meter *meter, const struct cpu_usage_meter *usage,
                     const struct steal_throttle *taken, bool is_wanted);

void load_meter_write(struct load_meter *meter, struct recording_output *output);
void load_meter_deinit(struct load_meter *meter);
