/* Attributes a thread's time off the CPU to the polls of that thread, and says when the next poll
 * is due.
 *
 * A thread that is found in the same wait again and again is polled ever less often. Its time is
 * then cut into slots, and one poll, at a random moment, stands for each. So the chance of finding
 * a rare, short wait is its share of the time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/time_sampling.h"

/* Times are in nanoseconds. */
struct off_cpu_attribution {
    uint64_t opened_at;
    uint64_t visited_at;
    uint64_t attributed_until;
    uint64_t valid_until;  /* the last poll stands for the time up to this */
    uint64_t changed_at;   /* when a poll last found something new */
    struct time_slot slot; /* of the next poll */
    uint64_t attributed;
    uint64_t used;     /* the CPU time at the last poll */
    uint64_t runnable; /* what the polls that found it so stand for */
    uint64_t preempted;
    uint64_t polls[2]; /* that found it runnable, and blocked */
    bool is_blocked;
    bool has_changed; /* since the first poll */
};

struct off_cpu_poll {
    uint64_t time;
    uint64_t used;     /* CPU time since the attach */
    uint64_t interval; /* between ticks */
    bool is_blocked;
    bool is_same;  /* as the last poll found it */
    bool is_exact; /* its clock will show it if the thread runs */
};

struct off_cpu_spans {
    struct time_span earlier; /* for the wait that the last poll found */
    struct time_span found;   /* for this poll's: a wait for a CPU, unless it is blocked */
};

void off_cpu_attribution_init(struct off_cpu_attribution *self, uint64_t now);

static inline uint64_t off_cpu_attribution_poll_count(const struct off_cpu_attribution *self)
{
    return self->polls[0] + self->polls[1];
}

/* Notes a reading of the thread's clock. If that has moved, a poll is due. */
void off_cpu_attribution_visit(struct off_cpu_attribution *self, uint64_t now, bool has_run,
                               bool is_exact);

struct off_cpu_spans off_cpu_attribution_add_poll(struct off_cpu_attribution *self,
                                                  const struct off_cpu_poll *poll);

/* Attributes to the last poll's wait the time for which that poll is valid, up to `now`. */
struct time_span off_cpu_attribution_extend(struct off_cpu_attribution *self, uint64_t used,
                                            uint64_t now);

/* Divides what is left of the thread's life, after `used`, between its last wait and a wait for a
 * CPU. */
struct off_cpu_spans off_cpu_attribution_finish(struct off_cpu_attribution *self, uint64_t used,
                                                uint64_t now);
