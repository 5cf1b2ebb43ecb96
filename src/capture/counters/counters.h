/* The hardware analysis: events by name, and a source that samples them beside an engine. */
#pragma once

#include "capture/source.h"

struct counter_visitor {
    /* The strings last for the call. */
    void (*on_name)(struct counter_visitor *visitor, const char *name, const char *description);
};

/* Visits the names that this machine knows, whether or not it can count them. */
void counters_list(struct counter_visitor *visitor);

/* NULL if the name will do, and otherwise why not. */
const char *counters_check_name(const char *name);

/* Opens the engine, and gives a source that delivers its events and the counters' samples. */
MUST_CHECK struct error *counters_open(const struct engine *engine,
                                       const struct source_options *options,
                                       struct event_source **source);
