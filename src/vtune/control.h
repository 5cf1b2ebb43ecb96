/* Controls a running collection: by -command, by -resume-after, and by the end of a
 * target beside which the whole system is sampled. */
#pragma once

#include "collect/collect.h"
#include "os/channel.h"
#include "vtune/grammar.h"

/* All that a caller can send. None carries a name or a path. */
enum control_request {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_STOP,
    CONTROL_DETACH, /* a stop that leaves a command running */
    CONTROL_STATUS,
    CONTROL_MARK,
    CONTROL_REQUEST_COUNT,
};

struct vtune_control {
    struct collect_control control;
    /* Borrowed, and set by the caller: */
    const struct vtune_line *line;
    struct log *console;
    const char *folder;
    struct channel *channel;        /* or NULL */
    struct target *followed_target; /* or NULL; it is released once sampling has begun */
    uint64_t resume_after;          /* or 0 */

    struct log warnings;
    bool has_begun;
    bool has_pending_reply;
    bool was_detached;
    uint64_t next_poll;
    struct error *failure; /* of the companion's release; the caller takes it */
};

/* For `control`. */
enum collect_order vtune_control_next_order(struct collect_control *control,
                                            const struct collect_status *status);
