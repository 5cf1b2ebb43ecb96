/* One process of the target: finds its threads, and visits them at each tick. */
#pragma once

#include "capture/suspend/watched_thread.h"

struct watched_process {
    struct watched_home home;
    ARRAY(struct watched_thread *) threads;
    HANDLE newest;        /* Windows lists threads by age, so any new ones follow this */
    uint64_t first_round; /* when all its threads are checked at once, to find the busy ones */
    uint64_t next_snapshot;
    size_t next_quiet;
    size_t next_lively;
    size_t next_calm;
};

/* The error's code is ESRCH if the process has gone. */
MUST_CHECK struct error *watched_process_create(const struct native *native, uint32_t pid,
                                                struct watched_process **process);

/* CPU time counts from the first call. */
void watched_process_find_threads(struct watched_process *process, const struct watch *watch);

/* Visits each thread that ran lately, and as many of the others as `budget` nanoseconds allow. */
void watched_process_visit(struct watched_process *process, struct watch *watch, uint64_t budget);

/* Looks at the waits that are due: for `budget` nanoseconds at those of threads that have lately
 * changed theirs, and for a part of that at the others, once those are known to rest. */
void watched_process_seek_waits(struct watched_process *process, struct watch *watch,
                                uint64_t budget);

/* Of the threads whose wait has had no look yet. The second looks at them up to that time. */
size_t watched_process_count_unseen(const struct watched_process *process);
void watched_process_seek_unseen(struct watched_process *process, struct watch *watch,
                                 uint64_t until);

/* Settles each thread's accounts. They begin anew at the next search for threads. */
void watched_process_forget_threads(struct watched_process *process, struct watch *watch);

void watched_process_destroy(struct watched_process *process, struct watch *watch);
