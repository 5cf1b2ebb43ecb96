/* Follows wakers across threads: while one thread waited, what was the thread that woke it doing,
 * and the one that woke that? For a lock, that is whichever thread held it at the time, and only
 * while it did. Results point into the `waits` that they came from. */
#pragma once

#include "analysis/waits/waits.h"

enum {
    WAIT_CHAIN_LENGTH = 5,
};

enum chain_end {
    CHAIN_OPEN,
    CHAIN_CYCLE,  /* the owner of the last step's lock is the thread of one of the steps */
    CHAIN_EXITED, /* that owner has exited */
};

struct wait_chain {
    /* The first is the wait itself. Each of the others is a wait of the previous step's waker. */
    const struct wait_item *steps[WAIT_CHAIN_LENGTH];
    uint32_t count;
    /* If it ends with a thread on a CPU, the wait that this thread ended. Otherwise NULL. */
    const struct wait_item *runner;
    enum chain_end end;
    uint64_t weight; /* the part of the first wait that this explains */
};

typedef ARRAY(struct wait_chain) wait_chains;

/* Whether the chain of a wait during this range goes on to one wait of its waker that covers over
 * half of the range, and so its middle. */
bool wait_chains_waker_waited(const struct waits *waits, const struct wait_item *item,
                              struct time_range range);

/* Of the waits that pass the filter and are not idle, the longest first. The caller frees it. */
wait_chains wait_chains_of(const struct waits *waits);
/* The same for some of the timeline's spans, or copies of them. */
wait_chains wait_chains_of_spans(const struct waits *waits, const struct sample_row *spans,
                                 size_t count);

/* Blame shifting: a wait for a lock is charged to the code that released it. During `range` of
 * `wait`, the waker of `from` did not have the lock yet, and the next release ended `to`. So
 * `weight` is charged to the waker of `to` instead. */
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

/* Reports the transfers of each wait that passes the filter. They do not depend on which other
 * waits pass. */
void wait_chains_trace_blame(const struct waits *waits, struct blame_sink *sink);

typedef ARRAY(struct wait_item) wait_items;

/* Copies of waits for locks, each weighted by the waiting that is charged to its waker after all
 * transfers. The caller frees the array. */
wait_items wait_chains_holders(const struct waits *waits);
