/* One perf ring buffer for each CPU, read as a single stream in the order of time. */
#pragma once

#include "capture/perf/perf_event.h"

struct perf_ring {
    int fd;
    int cpu;
    struct perf_event_mmap_page *control;
    uint64_t next_time; /* of the first unread record, or UINT64_MAX */
};

struct perf_rings {
    ARRAY(struct perf_ring) rings;
    size_t size;        /* of each */
    bool has_addresses; /* its samples start with PERF_SAMPLE_IP */
    int epoll;
    uint64_t clock_offset; /* see proc_clock_offset */
    uint64_t quiet_until;  /* no unread record is older */
    uint8_t *scratch;      /* for a record that wraps */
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

/* Lets another descriptor end a wait, each time that the kernel signals it. */
MUST_CHECK struct error *perf_rings_also_watch(struct perf_rings *rings, int fd);

/* Returns when a ring is a quarter full, or the time is up. */
void perf_rings_wait(struct perf_rings *rings, uint64_t timeout);

/* Delivers the records up to a time that has passed. It costs nothing if there are none. */
void perf_rings_deliver(struct perf_rings *rings, uint64_t until, struct perf_record_sink *sink);
