/* Turns the kernel's counts, and the changes of each function's flags, into samples. */
#pragma once

#include "collect/calls/linux/extrapolation.h"
#include "collect/calls/linux/placement.h"

/* Set the first three, of which it borrows the pointers, and zero the rest. */
struct counter_drain {
    struct placement *placement;
    struct event_sink *sink;
    struct extrapolation extrapolation;
    bool is_last;     /* no more will be counted */
    struct map seen;  /* for each key of the counter, its totals when they were last read */
    struct map ended; /* by pid and tid: threads that have exited since then */
};

/* Delivers what is new under the keys that began before `limit`, whose code the sink knows by now,
 * and the estimates for evicted functions. The keys of `replaced_pid`, which may be 0, end there.
 */
void counter_drain_run(struct counter_drain *drain, uint64_t limit, uint32_t replaced_pid);

/* The instruction that has called the function most. False if that lies in no binary. */
bool counter_drain_find_caller(struct counter_drain *drain, uint32_t function,
                               struct call_image **image, uint64_t *address);

void counter_drain_deinit(struct counter_drain *drain);
