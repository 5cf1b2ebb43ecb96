/* Turns the kernel's counts, and what has become of each function, into samples. */
#pragma once

#include "collect/calls/elf/extrapolation.h"
#include "collect/calls/elf/placement.h"

/* Set the first three, of which it borrows the pointers, and zero the rest. */
struct harvest {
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
void harvest_collect(struct harvest *harvest, uint64_t limit, uint32_t replaced_pid);

/* The instruction that has called the function most. False if that lies in no binary. */
bool harvest_find_caller(struct harvest *harvest, uint32_t function, struct call_image **image,
                         uint64_t *address);

void harvest_deinit(struct harvest *harvest);
