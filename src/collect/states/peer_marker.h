/* Stands in the way of a collection's events, and gives WAIT_PEER_WAITS to the waits that are still
 * in progress at its end. */
#pragma once

#include "model/event.h"

struct peer_marker {
    struct event_sink sink;
    struct event_sink *next;
    struct waiting_peers *peers;
};

void peer_marker_init(struct peer_marker *marker, struct event_sink *next);

/* Accepts a zeroed one. */
void peer_marker_deinit(struct peer_marker *marker);
