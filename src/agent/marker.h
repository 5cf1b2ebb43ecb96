/* The state of one of the agent's recordings, as the name of its marker spells it:
 * STEM.STATE[-SENT][+ATTEMPTS]. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/heap.h"

enum marker_state {
    MARKER_LOCAL, /* recorded without --push */
    MARKER_UNSENT,
    MARKER_SENT,
    MARKER_REJECTED,
    MARKER_EXPIRED, /* too old for the server */
    MARKER_TRIGGERED,
    MARKER_STATE_COUNT,
};

struct marker {
    enum marker_state state;
    uint64_t sent;     /* nanoseconds already pushed, of a recording sent in several batches */
    unsigned attempts; /* reads for a push that the agent did not survive */
};

/* The caller frees the result. */
NEVER_NULL char *marker_format(const char *stem, struct marker marker);

/* Gives the stem, which the caller frees, or NULL if the name is no marker's. */
char *marker_parse(const char *name, struct marker *marker);
