/* Counts the calls of evicted functions in short windows, which is a duty cycle for their
 * probes. */
#pragma once

#include "collect/calls/linux/counter_drain.h"
#include "collect/calls/linux/trap_samples.h"

/* Set `drain`, which it borrows, and zero the rest. */
struct duty_cycle {
    struct counter_drain *drain;
    struct trap_samples traps;
    bool has_window; /* it is open, or its samples are still coming */
    struct call_window window;
    bool is_reference_next;
    uint32_t next_function;
    uint64_t next_try;
};

/* Takes a sample of CPU time. The process may be NULL. */
void duty_cycle_add_sample(struct duty_cycle *self, struct probed_process *process,
                           const struct event *event, uint64_t weight);

/* Follows evictions, ends the window once all events up to its end have come, and tries for a new
 * one. `delivered` is as the limit of counter_drain_run. */
void duty_cycle_poll(struct duty_cycle *self, uint64_t delivered, bool may_open);

void duty_cycle_deinit(struct duty_cycle *self);
