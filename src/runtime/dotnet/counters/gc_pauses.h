/* Turns readings of the collector's variables into pauses. Their total is exact. The collector
 * keeps only the last collection of each kind, so earlier ones since the last poll become a sum. */
#pragma once

#include "runtime/dotnet/counters/gc_variables.h"
#include "runtime/runtime.h"

/* Its times are microseconds. */
struct gc_pauses {
    const struct runtime_host *host;
    struct gc_variables variables;
    struct gc_reading reported; /* up to which the pauses have been */
    uint64_t quiet_until;       /* no unreported pause ended before this */
    uint64_t reported_until;
    uint64_t first_start; /* of a pause that was in progress at `quiet_until`, or 0 */
    uint64_t next_search;
    unsigned failures; /* searches that found no times although a collection had ended */
    bool has_waited;   /* the last reading was one of a collection's half-written results */
    bool is_marked;
    const char *problem; /* why the pauses cannot be read, or NULL */
};

/* It borrows the host. */
void gc_pauses_init(struct gc_pauses *pauses, const struct runtime_host *host,
                    struct image_part variables);
void gc_pauses_deinit(struct gc_pauses *pauses);

/* Gives the host the pauses that have ended since the last call. */
void gc_pauses_poll(struct gc_pauses *pauses, bool is_unknown_version, bool is_last);
