/* Emits deferred events with their stacks, and cuts the trace's gaps out of waits.
 *
 * A live session names a file that was already open only in its closing rundown. Events on such
 * files are held back until then, or until their thread ends or their code is unloaded. */
#pragma once

#include "format/etl/etw_clock.h"
#include "format/etl/events/etw_deferred.h"
#include "format/etl/events/etw_gaps.h"

/* Set the first six members, which it borrows, and zero the rest. */
struct etw_emitter {
    const struct etw_clock *clock;
    struct event_sink *sink;
    struct etw_metadata *metadata;
    const struct etw_files *files;
    const struct etw_gaps *gaps;
    const struct map *processes; /* pid -> its name */
    const struct map *followed;  /* NULL to follow all */
    bool knows_files;            /* no further name of a file can come */
    ARRAY(struct etw_held) held;
    struct map forced_walks; /* tid -> the etw_held of its last forced walk */
    struct intern_table stacks;
    uint64_t unknown_time; /* nanoseconds of the followed threads that gaps hide */
};

void etw_emitter_send(struct etw_emitter *emitter, struct etw_origin origin,
                      const struct etw_deferred *deferred, struct etw_stack stack);

/* Sends the held events that depend on what `entry` ends, or all of them for NULL. */
void etw_emitter_release(struct etw_emitter *emitter, const struct etw_metadata_entry *entry);

void etw_emitter_deinit(struct etw_emitter *emitter);

/* The event of a CPU sample with that stack. */
struct event etw_emitter_event(struct etw_clock clock, struct etw_origin origin,
                               struct etw_stack stack);
