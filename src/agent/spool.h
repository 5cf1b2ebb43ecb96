/* The agent's folder: which recordings in it are its own, and in what state.
 * Each has a marker, an empty file in a hidden folder whose name gives its state, so every
 * change is one rename and outlives a kill. Any thread may use it. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/log.h"

struct spool;

struct spool_options {
    const char *folder;
    uint64_t interval; /* nanoseconds, as is the next */
    uint64_t keep;
    uint64_t max_bytes; /* of all its recordings */
    bool is_pushed;
    bool backfills; /* also what was recorded without --push, or was too old for the server */
};

/* What a file may grow to while it is written, so that the whole stays within the limit. */
static inline uint64_t spool_file_limit(const struct spool_options *options)
{
    return options->max_bytes / 8;
}

/* Makes the folder, and those above it. */
MUST_CHECK struct error *spool_make_folder(const char *folder);

/* Borrows the options and the log. It finishes what an earlier agent left open. */
MUST_CHECK struct error *spool_open(const struct spool_options *options, struct log *log,
                                    struct spool **spool);

/* Accepts NULL. */
void spool_close(struct spool *spool);

/* Claims a name for a recording that begins then. The caller frees the path. */
MUST_CHECK struct error *spool_begin(struct spool *spool, uint64_t wall_time, bool is_detailed,
                                     char **path);

/* The file is closed, or was never made. This also deletes what is too old or too much. */
void spool_finish(struct spool *spool, const char *path);

/* When the latest recording was last written, or 0. */
uint64_t spool_last_change(struct spool *spool);
