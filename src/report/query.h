/* Reads a recording and analyses it as far as its consumer needs. A view, an export format, the
 * page and diff each declare that in a struct query_needs. */
#pragma once

#include "analysis/bursts/tick_log.h"
#include "analysis/calls/call_times.h"
#include "analysis/table/row_log.h"
#include "analysis/table/time_bins.h"
#include "analysis/waits/concurrency.h"
#include "analysis/waits/waits.h"
#include "symbol/search.h"

/* Zeroed, it asks for the profile of one metric, by stack and process, with its call tree. */
struct query_needs {
    enum aggregation aggregation;
    /* While CPU time is weighed, the consumer shows other metrics beside it. A filter may then
     * match the samples of any metric, and the recording need have no CPU samples. */
    bool other_metrics;
    bool runtime_reports; /* among those, what runtimes report */
    /* With those, fails if the recording has nothing to show. NULL accepts any samples. */
    struct error *(*require)(const struct sample_table *table);
    bool waits;       /* classified, if they are weighed or are among the other metrics */
    bool all_spans;   /* of those waits, however many there are */
    bool concurrency; /* fills in `ticks` */
    size_t max_ticks; /* fills in `tick_log`, unless it is 0 */
    bool time_bins;
    bool call_timer;
    enum row_choice rows;
    uint64_t max_rows; /* or 0 for no limit */
    bool skips_tree;   /* the consumer builds its own */
};

/* Starts zeroed, and borrows its strings. It must not move once it has been read. */
struct query {
    /* Set by the caller: */
    const char *path; /* which messages name; it is read if the set has no paths */
    struct recording_set set;
    struct filter filter;
    const char *metric; /* the name of the one to weigh; NULL for CPU time */
    bool drops_idle;    /* of the waits, if those are weighed */
    struct query_needs needs;
    struct metric_declarations declarations; /* zeroed for metric_declarations */
    struct symbol_search search;             /* where to find more names; zeroed for nowhere */
    struct log *log;                         /* for warnings and notes */

    /* The results; those that were not needed stay zeroed. */
    struct sample_table table;
    struct profile profile;
    struct waits waits;
    struct waits states; /* what each thread was doing at the end, if the recording has that */
    struct wait_spans spans;
    struct gc_log gc; /* kept along with the waits */
    struct tick_sampler ticks;
    struct tick_log tick_log;
    struct time_bins bins;
    struct call_timer call_timer;
    struct row_log rows;
};

/* Whether the query asks for that metric. It need not have been read. */
bool query_weighs(const struct query *query, enum metric_id id);

/* Fills in the table, and warns if the recording is damaged. */
MUST_CHECK struct error *query_read(struct query *query);

/* After that: adds names from the search, and fills in the rest. Having no sample to show is an
 * error. */
MUST_CHECK struct error *query_analyse(struct query *query);

/* Both. */
MUST_CHECK struct error *query_run(struct query *query);

void query_deinit(struct query *query);
