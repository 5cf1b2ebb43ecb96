/* What the scheduler has counted for a thread, from /proc/TID/schedstat. See the kernel's
 * Documentation/scheduler/sched-stats.rst. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds over the thread's life. */
struct schedstat {
    uint64_t runtime;    /* while it is on a CPU, this is up to a scheduler tick behind */
    uint64_t run_delay;  /* on run queues */
    uint64_t timeslices; /* not a time: how often it has been given a CPU */
};

/* False if the thread is gone or has yet to run, or if the kernel does not count. */
bool schedstat_read(uint32_t tid, struct schedstat *totals);
