/* Reports the pauses that a JVM's collectors do not time, from its counters of all safepoints.
 * Those have only totals, so every such pause is known only in sum. */
#pragma once

#include "runtime/hotspot/counters/pause_counters.h"
#include "runtime/hotspot/counters/perf_data.h"
#include "runtime/runtime.h"

/* Time at safepoints that no collector has counted. */
struct uncounted_time {
    uint64_t since;
    uint64_t total;
};

struct safepoints {
    const struct runtime_host *host;
    const struct jvm_clock *clock;
    struct pause_counters at;
    uint64_t sync_time_at;
    /* As of the last poll that could use them: */
    struct pause_counters reported;
    uint64_t polled_at;
    uint64_t activity;
    bool is_in_progress; /* one was, at the last poll */

    uint64_t uncounted;              /* over the JVM's life */
    uint64_t cleanups;               /* likewise */
    struct uncounted_time recent[2]; /* the older first */
};

/* In each of these, `collectors` has the sums over all of the JVM's. It borrows the host
 * and the clock. */
void safepoints_init(struct safepoints *safepoints, const struct runtime_host *host,
                     const struct jvm_clock *clock, const struct perf_data *data,
                     const struct pause_counters *collectors);

/* For ZGC and Shenandoah: reports the safepoints of a poll in which a collector was active. */
void safepoints_poll_all(struct safepoints *safepoints, const struct pause_counters *collectors);

/* For the G1 of JDK 8: reports the remark and the cleanup of each concurrent cycle. */
void safepoints_poll_remarks(struct safepoints *safepoints,
                             const struct pause_counters *collectors);
