/* The metrics: each quantity that a recording's samples measure, declared by its name and unit.
 *
 * Views, exports, diff and the page know a metric only by its declaration. So a new one is one more
 * row of metric_declarations, and needs an id below only if code refers to it. */
#pragma once

#include "analysis/table/group_by.h"
#include "recording/reader.h"

enum metric_unit {
    UNIT_NANOSECONDS,
    UNIT_COUNT,
    UNIT_BYTES,
};

/* "nanoseconds", "count" or "bytes", as pprof spells them. */
const char *metric_unit_name(enum metric_unit unit);

/* The last word of a key in CSV and JSON: "seconds", "count" or "bytes". */
const char *metric_unit_key(enum metric_unit unit);

enum metric_trait {
    /* Its values come from samples, whose number tells how precise they are. */
    METRIC_IS_SAMPLED = 1 << 0,
    /* They are taken at the recording's sampling period. */
    METRIC_IS_PERIODIC = 1 << 1,
    /* A sample spans a time, and a time filter keeps the part of its value that overlaps. */
    METRIC_HAS_DURATION = 1 << 2,
    /* The sample's `wait`, `waker` and `variable` are part of the key. */
    METRIC_HAS_WAIT = 1 << 3,
    /* Each group has a struct group_stats. */
    METRIC_HAS_STATS = 1 << 4,
    /* Its values cannot be divided by time, so time filters do not apply. */
    METRIC_IGNORES_TIME = 1 << 5,
    /* It only qualifies another metric, so a thread with no other samples matches no filter. */
    METRIC_IS_AUXILIARY = 1 << 6,
    /* The sample's `label` and `pause_count` are part of the key, as `object` and `count`. */
    METRIC_HAS_LABEL = 1 << 7,
};

struct metric_declaration {
    const char *name; /* for --metric and in exports */
    const char *noun; /* after an amount: "2 s of CPU time", "512 bytes allocated" */
    const char *help; /* for --help; NULL if --metric does not take it */
    enum metric_unit unit;
    enum sample_kind kind; /* of the samples that it reads; several metrics may read one kind */
    unsigned traits;
    /* `group` starts with the sample's thread, stack, end and weight, and counts one sample if the
     * metric is sampled. This adjusts it, or returns false to skip the sample. May be NULL. */
    bool (*read)(const struct recording *recording, const struct sample *sample,
                 struct sample_group *group);
};

struct metric_declarations {
    const struct metric_declaration *items;
    size_t count;
};

/* Positions in metric_declarations, and in a sample table's metrics. */
enum metric_id {
    METRIC_CPU,
    METRIC_WAIT,
    METRIC_CALLS,      /* a stack is the callee and the caller; the flags are enum call_flag */
    METRIC_CALL_MARKS, /* what is known of the counting of a stack's one function */
    METRIC_DISK_REQUESTS,
    METRIC_THREAD_STATES,
    /* The scheduler's exact totals for a thread: */
    METRIC_RUNNING,
    METRIC_READY,
    METRIC_BLOCKED,
    METRIC_MISSED_EVENTS,
    METRIC_RECONSTRUCTED, /* the wait time that lacked those events */
    /* A thread's CPU time as the system counted it, and the part that samples explain: */
    METRIC_SYSTEM_CPU,
    METRIC_EXPLAINED_CPU,
    METRIC_RUN_DELAY, /* its waits for a CPU, from the same readings; in every analysis */
    /* What runtimes report. The flags of the first two are enum gc_flag. */
    METRIC_GC_PAUSES,
    METRIC_GC_MARKS, /* which processes have a collector, and whether its pauses are recorded */
    METRIC_EXCEPTIONS,
};

extern const struct metric_declarations metric_declarations;

/* Shared by all counted events. Each is a metric of its own, named by the recording. */
extern const struct metric_declaration metric_of_events;

/* What a group's cost does not tell. */
struct group_stats {
    uint64_t first_time;
    /* Within the filter's time ranges: */
    double count; /* of the occurrences that the samples stand for; 0 if the engine only polled */
    uint64_t longest; /* likewise */
    uint64_t bytes;
    /* Over the whole recording: */
    uint64_t recorded_weight;
    double recorded_count;
};

/* One metric of one recording. Its sample table owns it. */
struct metric {
    const struct metric_declaration *declared;
    const char *name;
    const char *noun;
    uint16_t number; /* by which rows refer to it */
    bool is_weighed; /* it is the one that was asked for */
    /* Over the whole recording: */
    bool is_present; /* some sample was read, if only of 0; otherwise its value is not known */
    unsigned flags;  /* of all samples of its kind together */
    struct cost total;
    /* Within the filter's time ranges. With METRIC_HAS_STATS, a group outside them has no cost. */
    sample_groups groups;
    ARRAY(struct group_stats) stats; /* one for each group, or none */
    struct group_by index;
};

struct metric_list {
    struct metric *items;
    size_t count;
};

static inline bool metric_has(const struct metric *metric, enum metric_trait trait)
{
    return metric->declared->traits & trait;
}

static inline bool metric_is_time(const struct metric *metric)
{
    return metric->declared->unit == UNIT_NANOSECONDS;
}

static inline bool metric_is_event(const struct metric *metric)
{
    return metric->declared == &metric_of_events;
}

/* The sum of the values for each of the recording's threads. The caller frees it. */
NEVER_NULL uint64_t *metric_by_thread(const struct metric *metric,
                                      const struct recording *recording);
