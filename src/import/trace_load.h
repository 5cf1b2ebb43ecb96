/* Works out the load of a trace's CPUs from the samples of all its processes, a second at a time. A
 * trace does not say which CPUs a process may use, so all count as allowed. */
#pragma once

#include "collect/recording_output.h"
#include "import/process_filter.h"

/* It stands in front of the filter. A zeroed one may be given to deinit. */
struct trace_load {
    struct event_sink sink;
    struct process_filter *filter;   /* borrowed, as is the output */
    struct recording_output *output; /* set this and the next two before the first sample */
    uint64_t period;
    uint32_t cpu_count;
    struct cpu_load load; /* of the present second */
    struct map others;    /* pid -> its CPU time in that */
    struct map names;     /* pid -> the decoder's copy of its name */
};

void trace_load_init(struct trace_load *load, struct process_filter *filter);

/* Writes the last stretch, which ends at that time on the recording's clock. */
void trace_load_finish(struct trace_load *load, uint64_t end);

void trace_load_deinit(struct trace_load *load);
