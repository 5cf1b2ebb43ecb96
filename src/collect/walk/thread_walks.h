/* Each thread's last walk, with the recording's node for each of its frames. A zeroed table is
 * empty. */
#pragma once

#include "track/snapshot.h"
#include "unwind/last_walk.h"

struct thread_walk {
    struct last_walk last;
    ARRAY(uint32_t) nodes; /* root first */
    bool is_queued;        /* a worker may be using `last` */

    /* The rest is the table's. */
    struct mapping_tree code; /* its own copy, so that no other tree can have the same root */
    uint64_t file;
    uint64_t begun_at; /* when its outermost frames were walked */
    uint64_t used_at;
    size_t size;
};

struct thread_walks {
    struct map by_tid;
    size_t size;
    size_t max_size; /* 0 until it is needed */
    uint64_t time;   /* of the newest sample */
    uint64_t next_sweep;
};

/* For a sample at that time. NULL if the thread has none, and the table no room for it. */
struct thread_walk *thread_walks_find(struct thread_walks *walks, uint32_t tid, uint64_t time);

/* Call it before a walk. It forgets frames of other code, and nodes of another file. */
void thread_walk_prepare(struct thread_walk *walk, const struct snapshot *snapshot, uint64_t file);

/* Call it after the walk is in the recording, with the nodes of its new frames, leaf first.
 * Frames that got no nodes must be taken off `last`, with last_walk_truncate. */
void thread_walks_update(struct thread_walks *walks, struct thread_walk *walk,
                         const struct unwound *walked, const uint32_t *nodes);

/* Frees those of threads that have not been sampled lately. None may be queued. */
void thread_walks_sweep(struct thread_walks *walks);

void thread_walks_deinit(struct thread_walks *walks);
