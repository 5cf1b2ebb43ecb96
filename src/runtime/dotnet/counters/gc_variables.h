/* Finds and reads the variables behind GC.GetGCMemoryInfo and GC.GetTotalPauseDuration. They are
 * members of gc_heap, in dotnet/runtime's src/coreclr/gc/gcpriv.h. No table lists them, and each
 * linker orders them differently. So they are known by the equations that gc.cpp keeps true:
 *
 *     a record's heap size     = the sum of its generations' sizes, and so for its fragmentation
 *     its pause percentage     = 100 * total_suspended_time / (end_gc_time - process_start_time)
 *     a blocking GC's pause    = end_gc_time - suspended_start_time
 *
 * The collector's times are microseconds on the system's monotonic clock, and so are these. */
#pragma once

#include "base/array.h"
#include "runtime/loaded_image.h"

enum {
    /* Of the last ephemeral and full blocking collections, and of the last two background ones. */
    GC_RECORD_COUNT = 4,
};

/* last_recorded_gc_info */
struct gc_record {
    uint64_t index;     /* of the collection, from 1 */
    uint64_t pauses[2]; /* only a background collection has a second */
    float percentage;
    uint8_t generation;
    bool is_background;
    bool is_whole; /* it is not being written */
};

/* Their addresses, or their values. */
struct gc_times {
    uint64_t total;         /* total_suspended_time */
    uint64_t suspended;     /* suspended_start_time, which is set as a pause begins */
    uint64_t end;           /* end_gc_time */
    uint64_t process_start; /* process_start_time */
};

struct gc_reading {
    struct gc_times times;
    struct gc_record records[GC_RECORD_COUNT]; /* zeroed for those not found yet */
};

struct gc_word {
    uint64_t address;
    uint64_t value;
};

struct gc_variables {
    struct live_process *process;
    struct image_part part;
    struct gc_times times; /* zeroed until they are found */
    uint64_t records[GC_RECORD_COUNT];
    size_t record_count;
    /* Until the times are found, the words that were not 0 at the start: */
    ARRAY(struct gc_word) first_words;
    uint64_t first_time;
};

/* Finds the records that have been written. False if the part cannot be read. */
bool gc_variables_init(struct gc_variables *variables, struct live_process *process,
                       struct image_part part);
void gc_variables_deinit(struct gc_variables *variables);

/* Looks for more records, and for the times, which it can find once a collection has ended since
 * the init. The call that finds those sets `first` to their values at the init. */
void gc_variables_search(struct gc_variables *variables, struct gc_times *first);

/* Reads what has been found. */
bool gc_variables_read(const struct gc_variables *variables, struct gc_reading *reading);

/* Whether the record's percentage was computed from these values. */
bool gc_record_matches(const struct gc_record *record, struct gc_times times);
