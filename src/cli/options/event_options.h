/* The flags of `stackout record` that name and list events. */
#pragma once

#include "cli/options/options.h"

/* Owns the names. A zeroed one is empty. */
struct event_options {
    ARRAY(char *) names;
};

/* Takes a value of --events. */
MUST_CHECK struct error *event_options_take(struct event_options *events,
                                            const struct option_use *option);
void event_options_deinit(struct event_options *events);

/* Prints what --list-events asks for. */
MUST_CHECK struct error *event_options_list(void);
