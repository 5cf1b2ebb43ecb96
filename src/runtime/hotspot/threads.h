/* The names that Java code gave its threads. The system's name for one is truncated, or not set at
 * all. */
#pragma once

#include "runtime/hotspot/objects.h"
#include "runtime/sweep.h"

/* Start from the first field. */
struct java_threads {
    struct objects objects;
    struct map addresses; /* of each JavaThread, by the id that the process knows it by */
    uint64_t listed_at;
    uint64_t next_listing;
    struct map known; /* by our id */
    uint64_t newest_sample;
    struct sweep_schedule sweeps;
};

/* NULL for a thread that is not Java's. The name lasts until the next call. */
const char *java_threads_name(struct java_threads *threads, uint32_t tid, uint64_t time);

/* Call it between batches. Now and then it evicts the threads that have not been sampled lately.
 */
void java_threads_sweep(struct java_threads *threads);

void java_threads_deinit(struct java_threads *threads);
