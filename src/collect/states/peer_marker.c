#include "collect/states/peer_marker.h"

#include "base/compiler.h"
#include "capture/states/waiting_peers.h"

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct peer_marker *self = CONTAINER_OF(sink, struct peer_marker, sink);
    bool is_wait = event->kind == EVENT_WAIT || event->kind == EVENT_THREAD_STATE;
    if (!is_wait || !(event->wait.details.flags & WAIT_UNFINISHED) ||
        wait_is_for_cpu(event->wait.details.kind) ||
        !waiting_peers_wait_for(self->peers, event->pid, event->tid)) {
        self->next->on_event(self->next, event);
        return;
    }
    struct event marked = *event;
    marked.wait.details.flags |= WAIT_PEER_WAITS;
    self->next->on_event(self->next, &marked);
}

void peer_marker_init(struct peer_marker *marker, struct event_sink *next)
{
    *marker = (struct peer_marker){{on_event}, next, waiting_peers_create()};
}

void peer_marker_deinit(struct peer_marker *marker)
{
    waiting_peers_destroy(marker->peers);
}
