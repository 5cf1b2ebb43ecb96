/* The CPU samples that were taken inside a probe's trap.
 *
 * They show what traps really cost. That is more than the calibration says where caches are cold,
 * and it includes the hits of a forked child that has no probes of its own yet. */
#pragma once

#include "capture/uprobes/hit_cost.h"
#include "collect/calls/linux/placement.h"

/* Set `hit_cost`, and zero the rest. */
struct trap_samples {
    struct hit_cost hit_cost;
    /* By function, in nanoseconds: its sampled cost less what was charged, and that charge. */
    int64_t excess[PROBE_SET_LIMIT];
    uint64_t charged[PROBE_SET_LIMIT];
};

/* Until the kernel has handled a breakpoint, the instruction pointer lies just past it, inside the
 * instruction that it replaced. Returns whether that is so here. */
bool trap_samples_is_past_probe(const struct probed_process *process,
                                const struct event_stack *stack);

/* Takes a sample, and returns whether it fell in a trap. */
bool trap_samples_add(struct trap_samples *self, const struct probe_set *probe_set,
                      const struct probed_process *process, const struct event *event,
                      uint64_t weight, bool is_in_window);

/* Charges the budget for what the samples show beyond the calibrated costs and their own noise. */
void trap_samples_charge(struct trap_samples *self, const struct placement *placement,
                         uint64_t period);
