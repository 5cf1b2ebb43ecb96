/* Keeps the single rows that the analysis of garbage collection needs, while a table is read. A
 * zeroed one is empty. */
#pragma once

#include "analysis/waits/timeline.h"

struct timed_sample {
    uint64_t time;
    uint64_t value; /* with that of the samples which were left out for it */
    uint32_t group; /* of METRIC_CPU */
};

struct gc_pause {
    uint64_t time;
    uint64_t span;   /* the time within which it lies */
    uint64_t length; /* as much, unless it is a sum */
    uint32_t pid;
    uint32_t group; /* of METRIC_GC_PAUSES */
};

struct gc_log {
    /* After gc_log_finish, by process and then by time. It has those outside the filter's time
     * ranges too. Of over a million, the shortest are left out. */
    ARRAY(struct gc_pause) pauses;
    /* Only under a filter of time: all waits, uncut, so that their kinds do not depend on it. */
    struct wait_spans waits;
    /* An even choice of the CPU samples, from the first sign of a collector on. */
    ARRAY(struct timed_sample) samples;

    const struct sample_table *table;
    struct wait_spans pause_rows;
    struct row_sink sample_sink;
    uint64_t sample_count;
    unsigned thinning; /* one sample in two to this power is kept */
};

/* It borrows the table, and must not move. */
void gc_log_attach(struct gc_log *log, const struct sample_table *table,
                   struct table_request *request);
void gc_log_finish(struct gc_log *log);
void gc_log_deinit(struct gc_log *log);

/* Whether the recording says that some process has a collector. */
static inline bool sample_table_has_gc(const struct sample_table *table)
{
    return table->metrics[METRIC_GC_MARKS].is_present ||
           table->metrics[METRIC_GC_PAUSES].is_present;
}

static inline uint64_t gc_pause_end(const struct gc_pause *pause)
{
    return saturating_add(pause->time, pause->span);
}

/* enum gc_flag */
static inline unsigned gc_log_flags(const struct gc_log *log, const struct gc_pause *pause)
{
    return log->table->metrics[METRIC_GC_PAUSES].groups.items[pause->group].flags;
}

/* The process's first pause that ends after that time, or NULL. */
const struct gc_pause *gc_log_next(const struct gc_log *log, uint32_t pid, uint64_t time);

/* How much of the range the process's pauses span. */
uint64_t gc_log_overlap(const struct gc_log *log, uint32_t pid, struct time_range range);
