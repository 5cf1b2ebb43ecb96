/* Each thread's samples and waits in the order of time, for the formats that have a time axis. */
#pragma once

#include "export/stacks.h"

enum {
    TRACK_MILLISECOND_DECIMALS = 6, /* of a time in nanoseconds */
};

struct track_span {
    uint64_t time;
    uint64_t weight;
    uint64_t length; /* a wait's own, which is less than its weight if it stands for others too */
    uint32_t call;
    uint32_t item; /* a wait's, among the source's items */
};

typedef ARRAY(struct track_span) track_spans;

/* One thread id of one process, under its last name. */
struct track {
    const struct thread *thread;
    track_spans samples; /* empty if the profile weighs waits */
    track_spans waits;
};

struct tracks {
    struct export_stacks stacks;
    ARRAY(struct track) list; /* by process and thread id; none is empty */
};

/* Takes export_details. Initialises `tracks`, which needs tracks_deinit even after an error. */
MUST_CHECK struct error *tracks_init(struct tracks *tracks, const struct export_source *source,
                                     unsigned details);
void tracks_deinit(struct tracks *tracks);

/* The spans that the profile weighs. */
static inline const track_spans *tracks_weighed(const struct tracks *tracks,
                                                const struct track *track)
{
    return profile_weighs(tracks->stacks.source->profile, METRIC_WAIT) ? &track->waits
                                                                       : &track->samples;
}
