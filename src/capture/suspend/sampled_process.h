/* One process of the target: finds its threads, and visits them at each tick. */
#pragma once

#include "capture/suspend/sampled_thread.h"

struct sampled_process {
    struct process_shared process;
    ARRAY(struct sampled_thread *) threads;
    HANDLE newest;       /* Windows lists threads by age, so any new ones follow this */
    uint64_t first_scan; /* when all its threads are checked at once, to find the busy ones */
    uint64_t next_snapshot;
    size_t next_idle;
    size_t next_active;
    size_t next_stable;
};

/* The error's code is ESRCH if the process has gone. */
MUST_CHECK struct error *sampled_process_create(const struct native *native, uint32_t pid,
                                                struct sampled_process **process);

/* CPU time counts from the first call. */
void sampled_process_find_threads(struct sampled_process *process,
                                  const struct suspend_sampler *sampler);

/* Visits each thread that ran lately, and as many of the others as `budget` nanoseconds allow. */
void sampled_process_visit(struct sampled_process *process, struct suspend_sampler *sampler,
                           uint64_t budget);

/* Polls the waits that are due. It spends `budget` nanoseconds on threads whose wait has lately
 * changed, and a part of that on the others, once those are known to be stable. */
void sampled_process_poll_waits(struct sampled_process *process, struct suspend_sampler *sampler,
                                uint64_t budget);

/* For the threads whose wait has never been polled. The second polls them, up to that time. */
size_t sampled_process_count_unseen(const struct sampled_process *process);
void sampled_process_poll_unseen(struct sampled_process *process, struct suspend_sampler *sampler,
                                 uint64_t until);

/* Reports each thread's remaining time, and drops the threads. The next search adds them again. */
void sampled_process_finish_threads(struct sampled_process *process,
                                    struct suspend_sampler *sampler);

void sampled_process_destroy(struct sampled_process *process, struct suspend_sampler *sampler);
