/* The perf engine's timers: one for each thread on each CPU, with the copies that new threads
 * inherit. It varies their periods, and knows what each tick stands for. A zeroed set is empty. */
#pragma once

#include "capture/perf/descriptor_set.h"
#include "capture/perf/perf_sample.h"
#include "capture/perf/timer_period.h"

struct timer_set {
    struct descriptor_set descriptors;
    struct map timers; /* by id */
    uint64_t period;   /* the nominal one */
    struct timer_periods first_periods;
    /* An inherited copy keeps its first period, and only a new set can replace it. */
    uint64_t inherited_ticks;
    bool is_retired;
};

/* The period with which to open the next timer. */
uint64_t timer_set_draw(struct timer_set *set);

/* Takes the descriptor over, and returns the timer's id. */
uint64_t timer_set_add(struct timer_set *set, int fd, uint64_t period);

/* The time at which the timer was opened, or 0 if it is not in the set. */
uint64_t timer_set_opened_at(const struct timer_set *set, uint64_t id);

/* Takes each tick, and returns its weight, or 0 if its timer is not in the set. */
uint64_t timer_set_weigh(struct timer_set *set, const struct perf_sample *tick);

/* Stops the ticks of the threads that the timers were opened for, once another set covers those.
 * Inherited copies and the timers that a keeper holds go on ticking. All go on reporting mappings
 * and forks. */
void timer_set_retire(struct timer_set *set);

/* Closes them all, and leaves the set empty. */
void timer_set_deinit(struct timer_set *set);
