/* One perf ring buffer for each CPU, read as a single stream in the order of time. */
#pragma once

#include "capture/perf/perf_event.h"

struct perf_ring {
    int fd;
    int cpu;
    struct perf_event_mmap_page *control;
    size_t size;
    uint64_t next_time;    /* of the first unread record, or UINT64_MAX */
    uint64_t previewed;    /* the position up to which perf_rings_preview has come */
    uint64_t cpu_instance; /* new each time that the CPU comes online, and 0 while it is offline */
    int successor;         /* writes to the ring once `fd` has ended with its CPU; otherwise -1 */
    uint64_t gap_position; /* past which it was too full for some records of history, or 0 */
    bool may_have_unreported_loss; /* the kernel writes PERF_RECORD_LOST only before another record
                                    */
};

struct perf_rings {
    ARRAY(struct perf_ring) rings;
    struct perf_event_attr attributes;
    int tid;
    size_t possible_cpus;
    size_t size; /* of each, unless its CPU came too late to get so much */
    int epoll;
    uint64_t clock_offset; /* see proc_clock_offset */
    uint64_t quiet_until;  /* no unread record is older */
    uint8_t *scratch;      /* for a record that wraps */
    uint64_t full_until;   /* when a ring was last found too full */
    bool has_new_cpu;      /* whose records so far are missing */
};

struct perf_record_sink {
    void (*on_record)(struct perf_record_sink *sink, const struct perf_record *record);
};

/* Opens the event for a thread, or with -1 for all, on each CPU that is online. Each ring is as
 * near `size` as the headroom and the limit on locked memory allow. It needs perf_rings_deinit even
 * after an error.
 */
MUST_CHECK struct error *perf_rings_init(struct perf_rings *rings,
                                         struct perf_event_attr attributes, int tid, size_t size);
void perf_rings_deinit(struct perf_rings *rings);

/* Covers the CPUs that have come online since, and returns whether there are any. Their rings are
 * added at the end. */
bool perf_rings_follow_cpus(struct perf_rings *rings);

/* Lets another descriptor end a wait, each time that the kernel signals it. */
MUST_CHECK struct error *perf_rings_add_wakeup_fd(struct perf_rings *rings, int fd);

/* Returns when a ring is a quarter full, or the time is up. */
void perf_rings_wait(struct perf_rings *rings, uint64_t timeout);

/* Delivers the records up to a time that has passed. It costs nothing if there are none.
 *
 * The kernel reports a loss only afterwards, so a PERF_RECORD_GAP comes where one may begin. */
void perf_rings_deliver(struct perf_rings *rings, uint64_t until, struct perf_record_sink *sink);

/* Shows the unread records that it has not shown before, ring by ring, and leaves them unread. Each
 * body is cut to its first words, which hold a sample's ids or a count of lost records. It may be
 * called during a delivery. */
void perf_rings_preview(struct perf_rings *rings, struct perf_record_sink *sink);

/* For when the events have stopped. Delivers all that is left, and the counts of the last losses.
 */
void perf_rings_drain(struct perf_rings *rings, struct perf_record_sink *sink);
