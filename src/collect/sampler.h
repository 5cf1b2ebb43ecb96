/* Takes the members' events. It hands changes of state to the tracker, and turns each sample into a
 * stack in the recording. A sample whose walk needs a file that is not loaded yet is deferred. */
#pragma once

#include "collect/cpu_check.h"
#include "collect/deferred.h"
#include "collect/modules.h"
#include "collect/runtime_reports.h"
#include "collect/states/state_table.h"
#include "collect/symbolizer.h"
#include "collect/wakers.h"
#include "collect/walk/splicer.h"
#include "collect/walk/workers.h"
#include "track/tracker.h"

enum sample_label {
    LABEL_UNSAMPLED,
    LABEL_CONTEXT_SWITCH,
    LABEL_COUNT,
};

struct sampler_limits {
    size_t max_frames;
    size_t max_stack;
};

struct sampler {
    struct event_sink sink;
    struct event_sink runtime_sink; /* for the tracker's options; a replay makes its events anew */
    struct frame_listener listener;
    /* Borrowed: */
    struct tracker *tracker;
    struct module_table *modules;
    struct symbolizer *symbolizer;
    struct cpu_check *cpu_check; /* NULL if the system's clocks cannot be read, as in an import */
    struct state_table *states;  /* takes the threads' states; NULL if none will come */

    struct sampler_limits limits;
    uint64_t period;
    /* With this set, and after a flush, `frames` holds the whole of the last stack. */
    bool keeps_all_frames;
    struct frame *frames;
    size_t frame_count;
    uint32_t *nodes;                  /* of the frames */
    ARRAY(struct frame) shown_frames; /* of a stack that has hidden ones */
    struct walk_log log;
    struct splicer splicer;
    struct thread_walks thread_walks;
    struct workers *workers; /* NULL until they are needed */
    bool uses_workers;
    uint64_t joined_count; /* of the walks that took over their outer frames */
    uint64_t worker_count; /* of those that were done as workers' jobs */
    uint64_t sample_count;
    uint64_t unfitting_count; /* of the samples that the file had no room for */
    uint64_t cpu_time;        /* that the samples stand for */
    uint64_t deepest;         /* the most bytes of stack that a walk has needed */
    uint64_t cut_copy;        /* as in struct stack_limits */
    size_t stack_size;
    struct wakers wakers;
    struct runtime_reports reports;
    struct deferred_queue deferred;
    struct loaded_module labels[LABEL_COUNT];
};

void sampler_init(struct sampler *sampler, struct tracker *tracker, struct module_table *modules,
                  struct symbolizer *symbolizer, struct sampler_limits limits, uint64_t period);
void sampler_deinit(struct sampler *sampler);

/* From now on, has up to that many threads walk the stacks that are on loan. The first count that
 * is not 0 holds for good, but 0 leaves the threads asleep. */
void sampler_use_workers(struct sampler *sampler, size_t count);

/* Takes back the workers' jobs, and so returns all loans. */
void sampler_finish_jobs(struct sampler *sampler);

/* Call it after each batch of events. It finishes the jobs, records the deferred samples whose
 * modules have been loaded, and polls the tracker. Returns whether the next batch should come soon.
 */
bool sampler_poll(struct sampler *sampler);

/* Records all samples, and waits for their modules if it must. Call it before a file ends.
 */
void sampler_flush(struct sampler *sampler);

/* The file ends at that time. What runtimes report of later times waits for a later end. */
void sampler_set_file_end(struct sampler *sampler, uint64_t time);

/* How much of a stack to copy where its top is unknown, going by the stacks so far. It starts at
 * stack_first_copy_size, shrinks once, and after that only grows. */
size_t sampler_stack_size(struct sampler *sampler);
