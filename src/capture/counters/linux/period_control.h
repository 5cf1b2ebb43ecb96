/* Chooses an event's period, so that its samples stay within a token bucket on each CPU.
 *
 * The kernel's frequency mode will not do: it starts each new thread at a period of 1, follows
 * software events badly, and reports periods that do not add up to the count. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct period_control {
    uint64_t period;
    uint64_t shortest_period;
    uint64_t interval; /* nanoseconds in which a CPU's bucket gains one sample */
    uint64_t since;    /* when the period was last set or checked */
    struct cpu_budget *cpus;
    size_t cpu_count;
};

void period_control_init(struct period_control *control, uint64_t period, uint64_t interval,
                         size_t cpu_count);
void period_control_deinit(struct period_control *control);

/* Counts samples at the present period. Returns a longer one if they are too many, or 0. */
uint64_t period_control_add_samples(struct period_control *control, size_t cpu, uint64_t time,
                                    uint64_t samples);

/* The same for samples that did not fit a ring, of which some may have been this event's. */
uint64_t period_control_add_lost(struct period_control *control, size_t cpu, uint64_t time,
                                 uint64_t lost);

/* Returns a shorter period if samples have long been scarce, or 0. */
uint64_t period_control_update(struct period_control *control, uint64_t time);

void period_control_set(struct period_control *control, uint64_t period, uint64_t time);
