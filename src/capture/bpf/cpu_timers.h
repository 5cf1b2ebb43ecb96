/* The timers that run the sampler on each CPU. They cost a thread nothing when it switches. */
#pragma once

#include "capture/perf/perf_rings.h"
#include "capture/perf/timer_period.h"

struct cpu_timer {
    int fd; /* -1 until a thread of the target may run on the CPU */
    uint64_t cpu_instance;
    struct timer_periods periods;
};

/* Set the first three fields, and zero the rest. */
struct cpu_timers {
    const struct perf_rings *cpus; /* borrowed; it has a ring for each CPU that has been online */
    int program;
    uint64_t period;                /* the nominal one */
    ARRAY(struct cpu_timer) timers; /* in the order of the rings */
    bool is_running;
    uint64_t changed_at;
};

/* Opens a timer on each CPU where a thread of the process may run, or with 0 on all. */
MUST_CHECK struct error *cpu_timers_cover(struct cpu_timers *self, uint32_t pid);

MUST_CHECK struct error *cpu_timers_switch(struct cpu_timers *self, bool on);
MUST_CHECK struct error *cpu_timers_set_period(struct cpu_timers *self, uint64_t period);

/* Gives each timer a new period, if it is time for that. */
MUST_CHECK struct error *cpu_timers_vary(struct cpu_timers *self);

void cpu_timers_deinit(struct cpu_timers *self);
