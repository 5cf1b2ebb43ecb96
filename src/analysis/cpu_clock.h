/* The CPU time that the system counted, beside what the samples explain of it. */
#pragma once

#include "analysis/filter.h"
#include "recording/reader.h"

/* Nanoseconds. */
struct cpu_clock {
    uint64_t counted;   /* by the system */
    uint64_t explained; /* by the samples of the same stretches */
};

typedef ARRAY(struct cpu_clock) cpu_clocks_by_thread;

static inline void cpu_clock_add(struct cpu_clock *sum, struct cpu_clock clock)
{
    sum->counted += clock.counted;
    sum->explained += clock.explained;
}

/* Takes a SAMPLE_CPU_CLOCK. */
void cpu_clock_add_sample(cpu_clocks_by_thread *clocks, const struct sample *sample);

/* Gives each of the recording's threads a clock, which is zero unless the filter keeps the whole
 * thread: the system's count cannot be divided by time or by code. The caller frees it. */
cpu_clocks_by_thread cpu_clock_select(const cpu_clocks_by_thread *all,
                                      const struct recording *recording,
                                      const struct filter *filter);

struct cpu_clock cpu_clock_total(const cpu_clocks_by_thread *clocks);
