/* Finds the best engine that works. */
#pragma once

#include "collect/collect.h"

struct engine_choice {
    const struct engine *engine;
    struct event_source *source; /* the caller destroys it */
};

/* Tries the engines in order, and gathers the reasons why they failed. It sets the period in
 * `source_options`, which the source then borrows. */
MUST_CHECK struct error *engine_choose(const struct collect_options *options,
                                       struct source_options *source_options, struct log *console,
                                       struct engine_choice *choice);
