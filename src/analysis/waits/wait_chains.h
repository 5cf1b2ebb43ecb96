/* Follows wakers across threads: while one thread waited, what was the thread that woke it doing,
 * and the one that woke that? */
#pragma once

#include "analysis/waits/waits.h"

enum {
    WAIT_CHAIN_LENGTH = 5,
};

struct wait_chain {
    /* The first is the wait itself. Each of the others is of the thread that ended the one before.
     */
    const struct wait_item *steps[WAIT_CHAIN_LENGTH];
    uint32_t count;
    /* If it ends with a thread on a CPU, the wait that this thread ended. Otherwise NULL. */
    const struct wait_item *runner;
    uint64_t weight; /* the part of the first wait that this explains */
};

typedef ARRAY(struct wait_chain) wait_chains;

/* Of the waits that pass the filter and are not idle, the longest first. The caller frees it. */
wait_chains wait_chains_of(const struct waits *waits);

/* For a stretch of one wait for a lock, a waker was itself queued for the lock, so the blame passes
 * from the waker of one item to that of another. */
struct blame_transfer {
    const struct wait_item *wait;
    const struct wait_item *from;
    const struct wait_item *to;
    struct time_range range;
    uint64_t weight;
};

struct blame_sink {
    void (*on_transfer)(struct blame_sink *sink, const struct blame_transfer *transfer);
};

/* Of the waits that pass the filter. Those of one wait do not depend on which others pass. */
void wait_chains_trace_blame(const struct waits *waits, struct blame_sink *sink);

typedef ARRAY(struct wait_item) wait_items;

/* Copies of waits for locks, each weighed by the waiting that its waker caused. A waker that was
 * itself queued for the lock passes that part on to its own. The caller frees the array. */
wait_items wait_chains_holders(const struct waits *waits);
