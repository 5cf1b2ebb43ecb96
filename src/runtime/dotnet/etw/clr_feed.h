/* One process of the CLR session: its queue of events, and the progress of its rundown. */
#pragma once

#include "base/map.h"
#include "os/os.h"
#include "runtime/dotnet/feed.h"

/* ETW hands over a buffer that is not full once a second. */
#define CLR_EVENT_DELAY (2500 * MILLISECOND)

enum rundown_state {
    RUNDOWN_DONE, /* or not needed */
    RUNDOWN_QUEUED,
    RUNDOWN_RUNNING,
    RUNDOWN_FAILED,
};

struct clr_feed {
    struct feed feed;
    struct map *feeds; /* of the session, by pid and `is_framework` */
    const struct runtime_host *host;
    bool is_framework;
    bool is_clr2;
    enum rundown_state rundown;
    unsigned request_count;
    uint64_t deadline; /* for the next event of a running rundown */
    bool has_answered; /* the last request */
    bool has_events;
    bool has_warned; /* a warning has said why it has none */
    struct buffer queue;
};

/* It is in `feeds` until it is destroyed. */
struct clr_feed *clr_feed_create(struct map *feeds, const struct runtime_host *host,
                                 bool is_framework);

void clr_feed_note_request(struct clr_feed *feed, bool may_repeat);

/* Ends a rundown that has timed out, or queues it again. */
void clr_feed_check_rundown(struct clr_feed *feed, bool may_repeat);

void clr_feed_note_rundown_event(struct clr_feed *feed, bool is_last);

bool clr_feed_awaits_rundown(const struct clr_feed *feed);
