/* Puts a live session's records in the order of time.
 *
 * Each CPU fills buffers of its own, which Windows hands over when they are full, or else once a
 * second. So each record is held until the session has got ETW_REORDER_WINDOW past it. */
#pragma once

#include "base/buffer.h"
#include "model/event_order.h"
#include "os/os.h"

#define ETW_REORDER_WINDOW (2 * SECOND)

struct etw_reorder_run;

/* A zeroed one is empty. */
struct etw_reorder {
    ARRAY(struct etw_reorder_run) runs; /* the batches that still hold a record, the oldest first */
    size_t held_bytes;
    uint64_t newest_ticks;   /* of any record so far */
    uint64_t arrival_ticks;  /* when the last batch came */
    uint64_t released_ticks; /* of the last record to be released */
    uint64_t late_ticks;     /* of the oldest late record of the last pass, or 0 */
    struct event_order order;
};

/* Takes over a batch of etw_consumer_take, which may be empty, and replaces it with the records
 * that are due: all of them if `is_last`. A record that is older than one released earlier is
 * counted, and dropped unless it describes a process, a thread, an image or a file's name. */
void etw_reorder_pass(struct etw_reorder *self, struct buffer *batch, bool is_last);

void etw_reorder_deinit(struct etw_reorder *self);
