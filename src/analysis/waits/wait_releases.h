/* The releases of each lock and the signals of each condition, in the order of time. They tell
 * since when the thread that ended a wait can have held the lock. A zeroed one is empty. */
#pragma once

#include "analysis/table/sample_table.h"

struct wait_item;
struct waits;

/* A wait, with its true end even where the filter cuts it. */
struct release {
    uint64_t end; /* UINT64_MAX if it has none */
    uint64_t began;
    uint32_t item;
    uint32_t list;
};

struct wait_releases {
    ARRAY(struct release) all; /* by list, and then by end */
    ARRAY(size_t) firsts;      /* of each list */
    ARRAY(struct wait_queue) queues;
    uint32_t *queue_of_item;
    struct map own_lists; /* (queue, task) -> the list of that thread's own waits */
    struct map cut_ends;  /* by item, for the waits that outlast the filter's time ranges */
};

/* What is known of the time before a release. */
struct holding {
    uint64_t since; /* from here on the waker held the lock */
    /* Before that it may have held it as well, and its time on a CPU is a fair sample of that of
     * the holders. */
    bool is_typical;
    bool may_spin; /* the lock can pass to a thread that spins, and then wakes nobody */
};

/* Needs the timeline, with its retries joined. */
void wait_releases_init(struct waits *waits);
void wait_releases_deinit(struct wait_releases *releases);

/* For a span of the timeline. The pieces of a retried wait all have the end of the last. */
struct release wait_releases_of_span(const struct waits *waits, const struct sample_row *span);

/* Whether the two wait in one queue, and so cannot be each other's cause. */
bool wait_releases_share_queue(const struct waits *waits, const struct wait_item *one,
                               const struct wait_item *other);

/* The releases that came before that of `wait`, and that bear on the range: all within it, and the
 * next. Each held the lock since the one before. They are those of the same lock where its identity
 * is known, and otherwise the ends of the waker's own waits. */
const struct release *wait_releases_before(const struct waits *waits, const struct release *wait,
                                           struct time_range range, size_t *count);

/* For the waker of `wait`. `since` is when the thread that it held up began to wait. */
struct holding wait_releases_holding(const struct waits *waits, const struct release *wait,
                                     uint64_t since);
