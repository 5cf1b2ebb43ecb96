/* Decides whether the load calls for unwinding workers. They cost more CPU time for each sample
 * than the main thread does alone, so they work only while it might not keep up. Starts zeroed. */
#pragma once

#include "collect/sampler.h"

struct worker_demand {
    uint64_t read_at;
    uint64_t cpu_time; /* of the main thread and the workers, by then */
    uint64_t samples;
};

/* Call it on the main thread, after each sampler_poll. */
void worker_demand_poll(struct worker_demand *demand, struct sampler *sampler);
