/* What a view is asked for, and the columns, headings and endings that views share. */
#pragma once

#include "analysis/calls/call_counts.h"
#include "report/query.h"
#include "report/table.h"

struct report {
    const char *name; /* of the view */
    struct query *query;
    enum table_format format;
    size_t limit;  /* the most rows to give */
    bool is_brief; /* nobody chose the limit, so text may leave out more */
    size_t width;  /* the columns that text should fit in, or 0 for no limit */
    struct buffer *text;
    struct json *lines;           /* if not NULL, takes the summary's lines in place of `text` */
    struct findings *findings;    /* of the summary, in text */
    struct buffer *good_measures; /* if not NULL, the summary's one line on quality */
};

/* The three columns that report_add_cost fills. A NULL title leaves that column out of text. */
/* clang-format off */
#define REPORT_COST_COLUMNS(prefix, share_title, time_title, samples_title) \
    {prefix "percent", share_title, false}, \
    {prefix "seconds", time_title, false}, \
    {prefix "samples", samples_title, false}
/* clang-format on */

void report_add_cost(const struct report *report, struct table *table, struct cost cost);

/* A value in the unit of the weighed metric. */
void report_add_amount(struct table *table, const struct metric *metric, uint64_t value);

/* Such as "1.235 s of CPU time" or "1,234 page-faults". The caller frees it. */
NEVER_NULL char *report_describe_amount(const struct metric *metric, uint64_t value);

/* Copies a table's columns into the arena, with the metric's unit in place of "seconds" in keys,
 * and of "time" in titles. */
const struct table_column *report_columns_for(const struct metric *metric,
                                              const struct table *table, struct arena *arena);

/* An empty table of the view's width. */
#define REPORT_TABLE(report, column_array) \
    ((struct table){.columns = (column_array), \
                    .column_count = COUNT_OF(column_array), \
                    .width = (report)->width})

/* Says in text that only some are shown, if that is so. */
void report_note_limit(const struct report *report, size_t shown, size_t available,
                       const char *things);

/* Opens a view's JSON object, and adds the keys that each has first. */
struct json report_begin_json(const struct report *report);

/* Appends the table in the view's format. There were `available` things, such as "threads", before
 * the limit. */
void report_finish(const struct report *report, const struct table *table, size_t available,
                   const char *things);

/* "1,234 samples", or "1,234 of 5,678 samples" under a filter. The caller frees it. */
NEVER_NULL char *report_describe_samples(const struct profile *profile);

/* "1,234 calls of 5 functions", and what limits that. The caller frees it. */
NEVER_NULL char *report_describe_calls(const struct call_counts *counts);
