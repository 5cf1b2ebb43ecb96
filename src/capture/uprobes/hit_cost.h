/* Measures what a probe's hit costs on this machine, by probing our own code. */
#pragma once

#include "capture/uprobes/call_counter.h"

/* Nanoseconds, at an instruction that the kernel emulates and at one that it must single-step. */
struct hit_cost {
    uint64_t emulated;
    uint64_t stepped;
};

/* Call it before any function is counted. */
MUST_CHECK struct error *hit_cost_measure(struct call_counter *counter, struct hit_cost *cost);
