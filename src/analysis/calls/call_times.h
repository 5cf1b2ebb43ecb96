/* The time that goes with counted calls. */
#pragma once

#include "analysis/calls/call_counts.h"

/* For each stack node, whether it lies in a probe's trap or at its end. The caller frees it. */
NEVER_NULL bool *call_times_find_traps(const struct profile *profile);

/* Takes the samples that fell in a probe's trap out of the profile, and gives their cost. */
struct cost call_times_drop_traps(struct profile *profile);

enum {
    /* Marks are written every 100 ms, and this many samples take 128 CPUs 8 s at 999 Hz. */
    CALL_TIMER_WINDOW = 1 << 20,
};

struct call_tick {
    uint64_t time;
    uint64_t weight;
    uint32_t group; /* of METRIC_CPU */
};

/* Adds up CPU time, while a table is read, by the spans between the marks at which some function's
 * counting began or ended. A mark is written a little after the samples of its time, so the latest
 * samples are kept apart until a window of later ones has passed. A zeroed one is empty. */
struct call_timer {
    struct row_sink sink;
    const struct sample_table *table;
    size_t window;
    ARRAY(struct call_tick) recent;
    ARRAY(uint64_t) starts; /* of the spans */
    struct map weights;     /* (a span's start, a group) -> nanoseconds */
    uint64_t summed_until;  /* all samples in those are earlier than this */
};

/* Borrows the table, which is yet to be read. */
void call_timer_init(struct call_timer *timer, const struct sample_table *table, size_t window);
void call_timer_deinit(struct call_timer *timer);

/* For each function, the nanoseconds in it and below it while it was counted, without its inlined
 * copies and the traps. It is 0, for unknown, if the function's mark came over a window late. The
 * caller frees the result. */
NEVER_NULL uint64_t *call_timer_finish(struct call_timer *timer, const struct profile *profile,
                                       const struct call_counts *counts);
