/* A recording's samples as one table, under every report, export, diff and page.
 *
 * A row is one value of one metric, with a time, a duration, a thread, a stack and attributes. The
 * table adds the rows up as they are read, so its size follows the number of distinct stacks
 * however long the recording ran. Whatever needs single rows listens to them through a row_sink. */
#pragma once

#include "analysis/table/aggregation_key.h"
#include "analysis/table/load_totals.h"
#include "analysis/table/metric.h"
#include "recording/set.h"

/* What tells samples apart besides their thread and stack. It has no padding, since it is interned.
 */
struct sample_attributes {
    uint64_t address;
    enum wait_kind kind;
    uint32_t variable;
    uint32_t object; /* for sample_table_text, as is the device */
    uint32_t device;
    struct waker waker;
    uint32_t count; /* of the pauses that each row of a GC's is the total of */
};

/* A row that overlaps the filter's time ranges. It is not cut to them. */
struct sample_row {
    uint64_t time;
    uint64_t duration; /* at least 1 with METRIC_HAS_DURATION, and otherwise 0 */
    uint64_t value;
    union {
        uint64_t bytes;      /* that a disk request moved */
        uint32_t own_thread; /* of CPU time, whose group may stand for all the process's threads */
    };
    uint32_t group;     /* among its metric's; it has the row's thread, stack and attributes */
    uint16_t metric;    /* for sample_table_metric_of */
    bool is_sample : 1; /* it counts as one; unsampled time does not */
    bool is_polled : 1; /* its real duration is not known, and is taken to be its value */
    bool continues : 1; /* it has WAIT_CONTINUES; a row log does not keep this */
    bool follows_preemption : 1; /* of CPU time: see CPU_FOLLOWS_PREEMPTION */
    bool is_retry : 1;           /* only in a timeline: see waits/wait_retries.h */
};

/* Cuts a row that has a duration to the range, and its value in proportion. Returns false if none
 * of it lies there. */
static inline bool sample_row_clip(struct sample_row *row, struct time_range range)
{
    uint64_t from = MAX(row->time, range.from);
    uint64_t to = MIN(saturating_add(row->time, row->duration), range.to);
    if (from >= to)
        return false;
    if (to - from < row->duration)
        row->value = (uint64_t)((__uint128_t)row->value * (to - from) / row->duration);
    row->time = from;
    row->duration = to - from;
    return true;
}

struct row_sink {
    /* Asked again for every metric whenever one has its first sample. */
    bool (*wants)(const struct row_sink *sink, const struct metric *metric);
    /* Called in the order of the recording, whose names are not final yet. */
    void (*on_row)(struct row_sink *sink, const struct metric *metric,
                   const struct sample_row *row);
};

typedef ARRAY(struct row_sink *) row_sinks;

/* It borrows all that it points to, except for the arrays of sinks. */
struct table_request {
    struct recording_set *set;
    struct filter *filter;                   /* only its time ranges leave samples out */
    struct metric_declarations declarations; /* the first ones are those of enum metric_id */
    const char *weighed;                     /* a metric's name, in any letter case */
    enum aggregation aggregation;
    row_sinks sinks;
    /* Those of them that also take the rows outside the time ranges, of metrics with statistics. */
    row_sinks sinks_of_all_times;
};

struct sample_table {
    struct recording recording;
    const char *path;       /* the first of the set, which messages name */
    struct metric *metrics; /* the declared ones, and then the events */
    size_t metric_count;
    struct metric_list events;    /* in the order for showing them */
    const struct metric *weighed; /* NULL if no metric has that name */
    /* The analysis of waits needs each thread's CPU samples, whatever the aggregation. */
    bool keeps_threads;
    /* The filter includes pauses, and the file broke its order by giving one after later samples.
     */
    bool has_late_pause;
    /* Of the samples that have a time of their own, whatever the filter: */
    uint64_t first_time;
    uint64_t last_time;
    struct load_totals load;

    uint16_t *positions; /* in `metrics`, by a metric's number */
    struct intern_table event_names;
    struct intern_table attributes;
    struct intern_table texts;
};

/* Reads the recording, once. Initialises `table`, which needs sample_table_deinit even after an
 * error. */
MUST_CHECK struct error *sample_table_read(struct sample_table *table,
                                           const struct table_request *request);
void sample_table_deinit(struct sample_table *table);

/* Never NULL: they are zeroed for a group that has none. */
const struct sample_attributes *sample_table_attributes(const struct sample_table *table,
                                                        const struct sample_group *group);

/* An attribute's text, or NULL for 0. */
const char *sample_table_text(const struct sample_table *table, uint32_t number);

/* Only once the table has been read. */
static inline const struct metric *sample_table_metric_of(const struct sample_table *table,
                                                          const struct sample_row *row)
{
    return &table->metrics[table->positions[row->metric]];
}

/* Whether it has waits or exact running times, which only an analysis of waits records. */
static inline bool sample_table_has_waits(const struct sample_table *table)
{
    return table->metrics[METRIC_WAIT].is_present || table->metrics[METRIC_RUNNING].is_present;
}

static inline bool sample_table_has_requests(const struct sample_table *table)
{
    return table->metrics[METRIC_DISK_REQUESTS].is_present;
}

/* Whether it has counts of calls in the time ranges, or marks of any time. */
static inline bool sample_table_has_calls(const struct sample_table *table)
{
    return table->metrics[METRIC_CALLS].groups.count ||
           table->metrics[METRIC_CALL_MARKS].groups.count;
}

/* The metric whose samples show where threads ran: the weighed one if that is an event, or else CPU
 * time. */
static inline const struct metric *sample_table_on_cpu_metric(const struct sample_table *table)
{
    return table->weighed && metric_is_event(table->weighed) ? table->weighed
                                                             : &table->metrics[METRIC_CPU];
}

/* The number of samples that the recording's count of lost ones compares with. */
uint64_t sample_table_kept_samples(const struct sample_table *table);
