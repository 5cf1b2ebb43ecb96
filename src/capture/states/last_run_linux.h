/* How long ago a blocked thread last ran, from the scheduler's times in /proc/TID/sched. Those are
 * on a clock of the thread's CPU, which leaves out stolen time, and so the answer is a lower bound.
 * A zeroed one is ready. */
#pragma once

#include <stdint.h>

#include "base/map.h"

struct last_run_clocks {
    struct map by_cpu;
    unsigned unanswered; /* readings of a CPU's clock that came too late */
};

/* On the clock of os_monotonic_time: a time since which the thread has not run, or UINT64_MAX if
 * the kernel does not tell. The caller must check that it stayed blocked during the call. */
uint64_t last_run_time(struct last_run_clocks *clocks, uint32_t tid);

void last_run_clocks_deinit(struct last_run_clocks *clocks);
