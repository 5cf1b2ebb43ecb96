/* Tells which Java lock a blocked thread waits for, who owns it, and whether the thread holds a
 * monitor itself. Where objects have moved meanwhile, it gives no owner rather than a wrong one. */
#pragma once

#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/locks/synchronizers.h"
#include "runtime/hotspot/threads.h"

/* Start from the first two fields, which it borrows. */
struct java_locks {
    const struct java_walker *walker;
    struct java_threads *threads;
    struct references references;
    struct synchronizers synchronizers;
    struct buffer name;
    struct buffer class_name;
    /* The waits that are read within a short time share these: */
    uint64_t round_ends;
    uint64_t patience;   /* the time that is left for waiting until a collector's pause ends */
    size_t search_steps; /* that are left for finding owners among the threads */
    struct map owners;   /* by monitor: the JavaThread that was last found to own it */
};

/* For a wait that is in progress. The wait borrows the lock's name until the next call. */
void java_locks_describe(struct java_locks *locks, const struct event *event, struct wait *wait);

void java_locks_deinit(struct java_locks *locks);
