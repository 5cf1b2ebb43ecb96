/* Turns notes and their stacks into events, and cuts the gaps of the trace out of waits.
 *
 * A live session names a file that was open before it only as it ends. So the notes of such files
 * are held back until then, or until their thread or their code is about to go. */
#pragma once

#include "format/etl/etw_clock.h"
#include "format/etl/events/etw_gaps.h"
#include "format/etl/events/etw_notes.h"

/* Start from the first six. It borrows them. */
struct etw_emitter {
    const struct etw_clock *clock;
    struct event_sink *sink;
    struct etw_facts *facts;
    const struct etw_files *files;
    const struct etw_gaps *gaps;
    const struct map *processes; /* pid -> its name */
    const struct map *followed;  /* NULL to follow all */
    bool knows_files;            /* no further name of a file can come */
    ARRAY(struct etw_held) held;
    struct map answers; /* tid -> the etw_held of its last answer to the observer */
    struct intern_table stacks;
    uint64_t unknown_time; /* nanoseconds of the followed threads that gaps hide */
};

void etw_emitter_send(struct etw_emitter *emitter, struct etw_origin origin,
                      const struct etw_note *note, struct etw_stack stack);

/* Sends what is held back and could not be understood after the fact, or for NULL all of it. */
void etw_emitter_release(struct etw_emitter *emitter, const struct etw_fact *fact);

void etw_emitter_deinit(struct etw_emitter *emitter);

/* The event of a CPU sample with that stack. */
struct event etw_emitter_event(struct etw_clock clock, struct etw_origin origin,
                               struct etw_stack stack);
