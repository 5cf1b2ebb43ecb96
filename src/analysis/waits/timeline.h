/* Each thread's waits in the order of time. A span is a row of METRIC_WAIT, cut to the stretch from
 * the filter's first time range to its last. Its `group` is also the position of its wait_item. */
#pragma once

#include "analysis/table/sample_table.h"

enum {
    WAIT_SPANS_CPU_SAMPLES = 1024,
};

/* Collects the spans while a table is read. A zeroed one is empty. */
struct wait_spans {
    struct row_sink sink;
    const struct filter *filter; /* NULL if they are not cut */
    enum metric_id metric;
    bool keeps_all; /* otherwise their number is bounded, and the lightest are dropped */
    uint64_t max_dropped_value;
    ARRAY(struct sample_row) rows;     /* in the order of the recording */
    ARRAY(struct sample_row) cut_rows; /* the whole of those that outlast the time ranges */
    /* A ring with the groups of the last CPU samples, which tell where a lock's owner ran. */
    uint32_t last_cpu[WAIT_SPANS_CPU_SAMPLES];
    size_t cpu_count;
};

/* Borrows the filter. */
void wait_spans_init(struct wait_spans *spans, const struct filter *filter, bool keeps_all);
/* For the whole rows of any metric with a duration. */
void wait_spans_init_uncut(struct wait_spans *spans, enum metric_id metric);
void wait_spans_deinit(struct wait_spans *spans);

struct timeline {
    struct sample_row *spans; /* by task and then by time */
    size_t count;
    size_t *firsts; /* of each task's spans, and then their end */
};

/* Copies the spans. `tasks` gives each of the table's threads the number that it goes by. */
void timeline_init(struct timeline *timeline, const struct wait_spans *spans,
                   const struct sample_table *table, const uint32_t *tasks);
void timeline_deinit(struct timeline *timeline);

/* The task's spans that overlap the range, which must not be empty. */
const struct sample_row *timeline_during(const struct timeline *timeline, uint32_t task,
                                         struct time_range range, size_t *count);
