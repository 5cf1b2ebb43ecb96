/* Keeps each thread's CPU samples in the order of time, while a table is read. Their number is
 * bounded: at the limit, each two neighbours of a thread become one, and so the resolution halves.
 */
#pragma once

#include "analysis/table/sample_table.h"

/* One CPU sample, or several in a row with the time and the stack of the last. */
struct logged_tick {
    uint64_t time;
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;
    uint32_t gaps; /* before its samples, where the thread may have blocked */
    uint8_t end;   /* an enum stack_end */
};

struct logged_thread {
    uint64_t last_time;
    uint64_t last_weight;
    uint32_t tick;     /* the position of its last, plus one */
    uint32_t room;     /* for more samples in that */
    uint32_t selected; /* the thread by which a selection knows its samples */
};

/* A zeroed one is empty. */
struct tick_log {
    struct row_sink sink;
    const struct recording *recording;
    size_t max_count;
    uint32_t stride;       /* the samples in a full tick */
    uint32_t max_quarters; /* of a sample's weight, that may pass before it without a gap */
    ARRAY(struct logged_tick) ticks;
    ARRAY(struct logged_thread) threads; /* by number; those without samples may be missing */
};

/* Borrows the recording, which is yet to be read. */
void tick_log_init(struct tick_log *log, const struct recording *recording, size_t max_count);
void tick_log_deinit(struct tick_log *log);
