/* What an analysis adds to a collection: a stage between the engine and the sampler, which sees
 * every event and may add its own. An analysis is a folder here and a line in stages.c. */
#pragma once

#include "collect/collect.h"

/* A stage borrows all of this. */
struct stage_setup {
    const struct collect_options *options;
    const struct target *target;
    const char *engine;
    struct event_sink *next; /* where its events go */
    struct sampler *sampler; /* holds the frames of the last sample that went there */
    const struct symbol_search *search;
};

struct stage {
    struct event_sink sink;     /* takes the engine's events */
    uint64_t max_poll_interval; /* nanoseconds */

    /* The recording has begun. */
    void (*start)(struct stage *stage);
    /* After each poll of the engine, all of whose events up to `began` have been delivered. */
    void (*poll)(struct stage *stage, uint64_t began);
    void (*rescan)(struct stage *stage, const id_list *members);
    /* The engine has stopped. The next poll must deliver all that the stage holds back. */
    void (*stop)(struct stage *stage);
    /* After the last poll: why the recording is not what was asked for, or NULL. */
    struct error *(*finish)(struct stage *stage);
    void (*destroy)(struct stage *stage);
};

/* Each function may be NULL. */
struct stage_type {
    /* What can be refused before an engine is opened. */
    struct error *(*check)(const struct target *target);
    /* In place of the engine's own `open`, to wrap its source. */
    struct error *(*open_engine)(const struct engine *engine, const struct source_options *options,
                                 struct event_source **source);
    /* Comes before the recording begins. It may leave NULL, and a stage that it gives must be
     * destroyed even after an error. */
    struct error *(*create)(const struct stage_setup *setup, const id_list *members,
                            struct stage **stage);
};

const struct stage_type *stage_type_of(enum analysis analysis);
