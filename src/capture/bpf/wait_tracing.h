/* Starts and ends the BPF program's tracing of waits, and limits the rate of those that it
 * sends. */
#pragma once

#include "capture/bpf/loader.h"
#include "capture/bpf/wait_join.h"

/* Start from the first three fields. It borrows the first two. */
struct wait_tracing {
    struct sampler_bpf *sampler;
    const struct source_options *options;
    struct wait_join join;
    struct map registered;    /* the pids whose threads are traced */
    struct buffer last_waits; /* between the stop and the next poll */
    uint64_t started_at;
    uint64_t adjusted_at;
    uint64_t adjusted_count;
    uint64_t highest_threshold;
};

/* Begins to trace the threads of the processes that were added. */
MUST_CHECK struct error *wait_tracing_start(struct wait_tracing *tracing);

/* Does the same for any of these that is new. */
void wait_tracing_adapt(struct wait_tracing *tracing, const id_list *pids);

/* Call it after each batch of records. */
void wait_tracing_poll(struct wait_tracing *tracing, struct event_sink *sink);

void wait_tracing_stop(struct wait_tracing *tracing);
void wait_tracing_deinit(struct wait_tracing *tracing);
