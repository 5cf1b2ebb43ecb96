/* Chooses an event's period, so that its samples stay within a budget on each CPU.
 *
 * The kernel's frequency mode will not do: it starts each new thread at a period of 1, follows
 * software events badly, and reports periods that do not add up to the count. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct counter_pace {
    uint64_t period;
    uint64_t shortest_period;
    uint64_t interval; /* nanoseconds that earn a CPU one sample */
    uint64_t since;    /* of the present period, or its last review */
    struct cpu_pace *cpus;
    size_t cpu_count;
};

void counter_pace_init(struct counter_pace *pace, uint64_t period, uint64_t interval,
                       size_t cpu_count);
void counter_pace_deinit(struct counter_pace *pace);

/* Takes note of samples at the present period. Returns a longer one if they are too many, or 0. */
uint64_t counter_pace_spend(struct counter_pace *pace, size_t cpu, uint64_t time, uint64_t samples);

/* The same for samples that did not fit a ring, of which some may have been this event's. */
uint64_t counter_pace_lose(struct counter_pace *pace, size_t cpu, uint64_t time, uint64_t lost);

/* Returns a shorter period if samples have long been scarce, or 0. */
uint64_t counter_pace_update(struct counter_pace *pace, uint64_t time);

void counter_pace_set(struct counter_pace *pace, uint64_t period, uint64_t time);
