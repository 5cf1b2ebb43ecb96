/* Sends the spool's recordings, the newest first, on a thread of its own. */
#pragma once

#include "agent/pyroscope.h"
#include "agent/spool.h"

struct pusher;

/* It borrows the pointers. `interval` is the length of a recording. */
MUST_CHECK struct error *pusher_create(const struct pyroscope_options *options, struct spool *spool,
                                       uint64_t interval, struct log *log, struct pusher **pusher);

/* These accept NULL. The second gives a server that is answering a few seconds for what is left. */
void pusher_wake(struct pusher *pusher);
void pusher_destroy(struct pusher *pusher);
