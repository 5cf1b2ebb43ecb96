/* The CPU time that the system counted, beside what the samples explain of it. */
#pragma once

#include "analysis/table/sample_table.h"

/* Nanoseconds. */
struct cpu_clock {
    uint64_t counted;   /* by the system */
    uint64_t explained; /* by the samples of the same stretches */
};

typedef ARRAY(struct cpu_clock) cpu_clocks_by_thread;

/* Gives each of the recording's threads a clock, which is zero unless the filter keeps the whole
 * thread: the system's count cannot be divided by time or by code. The caller frees it. */
cpu_clocks_by_thread cpu_clock_select(const struct sample_table *table,
                                      const struct filter *filter);

struct cpu_clock cpu_clock_total(const cpu_clocks_by_thread *clocks);
