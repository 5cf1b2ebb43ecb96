/* An event that is only counted, beside the instances that sample it. Its period never has to
 * change, so it also counts what happens while those are reopened. A zeroed total counts no
 * thread. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "base/map.h"
#include "model/event.h"

struct counter_total {
    ARRAY(int) fds;
    struct map covered; /* by tid: since when it is counted, by its own event or an inherited one */
    uint64_t accounted; /* the part of the count that the owner has accounted for */
    bool is_stale;      /* it counts threads that are no longer wanted */
};

/* Leaves it zeroed. */
void counter_total_deinit(struct counter_total *total);

/* Counts the thread and those that it starts, unless it does already. */
void counter_total_cover(struct counter_total *total, struct perf_event_attr attributes,
                         uint32_t tid);

/* False if the new thread is too old to have inherited the event of its parent. */
bool counter_total_on_start(struct counter_total *total, const struct event *start);

uint64_t counter_total_read(const struct counter_total *total);
