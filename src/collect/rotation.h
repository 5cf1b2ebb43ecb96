/* Cuts a collection into one recording for each interval, with no gap between them. A file stays
 * open a little past its end, until its frames have their names. */
#pragma once

#include <stdatomic.h>

#include "collect/recording_output.h"
#include "model/event.h"

struct collection;

struct ended_file {
    struct open_recording file;
    struct run_progress progress;
    uint64_t stated_samples; /* those of its lost ones that are earlier files' */
    uint64_t deadline;       /* for the names that a runtime has yet to give */
};

/* A zeroed one is ready. */
struct rotation {
    struct event_sink sink; /* stands in front of the collection's */
    uint64_t due;           /* the monotonic time at which the present file ends */
    uint64_t next_sweep;
    ARRAY(struct ended_file) ended; /* oldest first */
    /* What could not be written: as the disk's thread finds it, and as the present file states it.
     */
    atomic_uint_fast64_t unstated_time;
    atomic_uint_fast64_t unstated_samples;
    uint64_t lost_time;
    uint64_t lost_samples;
    struct output_totals flushed; /* of the present file */
};

/* Begins the first file. */
MUST_CHECK struct error *rotation_start(struct collection *collection);

/* Call it after each poll. */
void rotation_poll(struct collection *collection);

/* Once the last samples are in, ends the intervals that are over. */
void rotation_catch_up(struct collection *collection);

/* Ends the file if that monotonic time is past it. All earlier samples must have come. */
void rotation_reach(struct collection *self, uint64_t time);

/* Queues the closing of every file, once no name is outstanding. */
void rotation_finish(struct collection *collection);
