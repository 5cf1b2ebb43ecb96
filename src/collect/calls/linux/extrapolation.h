/* Estimates the calls that an evicted function makes between its windows, thread by thread.
 *
 * A thread's own time is that of its samples outside of traps. A window gives calls per own time,
 * and that rate is applied to the own time that follows. Where traps take much of a window, they
 * slow the own code too, and leave little of it to measure. The calls of a reference function then
 * serve as the clock. That is a colder function, whose own rate is known from exact counts or from
 * windows in which it is probed alone. */
#pragma once

#include "collect/calls/linux/probe_set.h"

enum {
    EXTRAPOLATION_NONE = PROBE_SET_LIMIT, /* in place of a function's number */
};

/* A window that has closed. */
struct call_window {
    id_list functions; /* the evicted ones that were probed */
    id_list pids;      /* and where */
};

/* Start from EXTRAPOLATION_START. Times are nanoseconds. */
struct extrapolation {
    struct probe_set *probe_set; /* borrowed */
    uint64_t period;
    struct map threads; /* by pid and tid */
    uint32_t reference;
    uint32_t needs_caller; /* a function for which no reference function is probed; the caller
                              resets it */
};

#define EXTRAPOLATION_START(probe_set_, period_) \
    ((struct extrapolation){probe_set_, period_, .reference = EXTRAPOLATION_NONE, \
                            .needs_caller = EXTRAPOLATION_NONE})

struct sampled_time {
    uint64_t cpu;
    uint64_t own;
};

void extrapolation_add_sample(struct extrapolation *self, uint32_t pid, uint32_t tid,
                              struct sampled_time time, bool is_in_window);

/* What is new for one function on one thread. */
struct call_growth {
    uint64_t calls;
    uint64_t window_calls; /* those that fell in a window */
    uint64_t window_cost;  /* of its traps, as calibrated */
};

void extrapolation_add_calls(struct extrapolation *self, uint32_t pid, uint32_t tid,
                             uint32_t function, struct call_growth growth);

/* The function's calls are estimated from here on. */
void extrapolation_begin(struct extrapolation *self, uint32_t function);

/* Once all of a window's time and calls have been added. */
void extrapolation_end_window(struct extrapolation *self, const struct call_window *window);

/* The thread will add nothing more, and is forgotten after the next round. */
void extrapolation_end_thread(struct extrapolation *self, uint32_t pid, uint32_t tid);
void extrapolation_end_process(struct extrapolation *self, uint32_t pid);

/* A round works out the calls since the last one, and sets the functions' flags. */
void extrapolation_run_round(struct extrapolation *self, bool is_last);

/* The last round's calls for a call site, from which that many were seen in all windows. */
uint64_t extrapolation_share(const struct extrapolation *self, uint32_t pid, uint32_t tid,
                             uint32_t function, uint64_t window_calls);

void extrapolation_deinit(struct extrapolation *self);
