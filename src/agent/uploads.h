/* Which of a spool's recordings is pushed next, and what became of each. Any thread may use it. */
#pragma once

#include "agent/spool.h"

struct upload {
    char *path;      /* NULL if there is none; the caller frees it */
    uint64_t sent;   /* how far into it the server has acknowledged */
    bool is_current; /* it is the latest that this run has finished; the rest are the backlog */
};

/* The recording to push next: the current one, and then the newest of those that the server has
 * failed on least often. */
struct upload uploads_next(struct spool *spool);

/* Call these before and after reading a recording for a push. If the agent has twice died between
 * them, the next agent rejects that recording as the probable cause. */
void uploads_begin_reading(struct spool *spool, const char *path);
void uploads_end_reading(struct spool *spool, const char *path);

/* The server has failed on it while it takes others. Returns how often, in this run. */
unsigned uploads_count_failure(struct spool *spool, const char *path);

/* `sent` is UINT64_MAX once all has gone. */
void uploads_mark_sent(struct spool *spool, const char *path, uint64_t sent);
void uploads_mark_rejected(struct spool *spool, const char *path, const char *reason);

/* Sets it aside as too old, with all that began before it. Returns the number of those others. */
size_t uploads_mark_expired(struct spool *spool, const char *path, const char *reason);

/* These two are for the opening of the spool. */

/* Release 0.1.0 had no clock's file, and marked every recording as unsent, with --push or without.
 * Only an answer from a server shows that the flag was given. */
void uploads_withhold_if_never_pushed(struct spool *self);

void uploads_rescan(struct spool *self);
