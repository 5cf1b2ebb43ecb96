/* Samples whose walks wait for a module to be loaded, in the order of their arrival. An event only
 * borrows its stack from the engine, so each has a copy. A zeroed queue is empty. */
#pragma once

#include "base/arena.h"
#include "model/event.h"
#include "track/snapshot.h"

struct deferred_sample {
    struct event event;
    struct snapshot snapshot;
    struct sample sample; /* all but its thread and stacks */
};

struct deferred_queue {
    ARRAY(struct deferred_sample) samples;
    struct arena storage;
    size_t size;      /* the bytes that were added since it was last empty */
    bool has_wakeups; /* which the waits that they ended must follow */
};

/* Takes over the snapshot, and copies all that the other two point to. */
void deferred_queue_add(struct deferred_queue *queue, const struct event *event,
                        const struct snapshot *snapshot, const struct sample *sample);

/* Releases the snapshots that are left. It leaves the queue empty and usable. */
void deferred_queue_deinit(struct deferred_queue *queue);
