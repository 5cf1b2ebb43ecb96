/* Stands between the decoder and the sampler, and drops the samples of the processes that were not
 * asked for. Those that wake a chosen one keep their names, and lose their stacks. */
#pragma once

#include "base/error.h"
#include "format/etl/events/etw_decoder.h"

struct process_chooser {
    const char *description; /* of those that it chooses, such as "w3wp.exe" */
    /* Removes the processes that are not wanted. It fails if none would be left. With
     * `needs_samples`, a process without CPU samples counts as absent. */
    struct error *(*choose)(struct process_chooser *chooser, etw_processes *processes,
                            bool needs_samples);
};

/* A zeroed one may be given to deinit. */
struct process_filter {
    struct event_sink sink;
    struct event_sink *next; /* borrowed */
    struct map chosen;       /* (pid, the decoder's copy of its name) */
    struct map followed;     /* the pids that are those of chosen processes now */
};

/* It passes on every event until process_filter_choose is called. */
void process_filter_init(struct process_filter *filter, struct event_sink *next);

static inline bool process_filter_passes(const struct process_filter *filter, uint32_t pid)
{
    return !filter->chosen.count || map_get(&filter->followed, pid, 0);
}

/* Follows the decoder's preview. It counts the CPU samples of the chosen processes. */
MUST_CHECK struct error *process_filter_choose(struct process_filter *filter,
                                               struct process_chooser *chooser,
                                               struct etw_decoder *decoder, uint64_t *samples);

void process_filter_deinit(struct process_filter *filter);
