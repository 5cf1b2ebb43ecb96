/* The reports, and what they share. */
#pragma once

#include "vtune/fields.h"

enum vtune_units {
    SHOW_AS_USUAL, /* values, but percentages for the totals of a tree */
    SHOW_AS_VALUES,
    SHOW_AS_PERCENT,
    SHOW_AS_SAMPLES,
};

/* What was asked for. A report appends its whole result to `text`. */
struct vtune_request {
    const struct vtune_line *line;
    const struct dataset *dataset;
    const char *delimiter; /* NULL for text */
    enum vtune_units units;
    size_t limit;
    double threshold; /* the percentage of the sorted measure at which rows end, or 0 */
    ARRAY(const struct grouping *) groupings;
    struct buffer *text;
};

/* Both hotspots and hw-events. */
struct error *vtune_report_flat(const struct vtune_request *request);
struct error *vtune_report_top_down(const struct vtune_request *request);
struct error *vtune_report_callstacks(const struct vtune_request *request);
struct error *vtune_report_gprof(const struct vtune_request *request);
struct error *vtune_report_summary(const struct vtune_request *request);

/* Fills empty columns with a row for each group, those with the most of one measure first. Returns
 * the column of the first measure. */
size_t vtune_report_groups(const struct vtune_request *request, size_t by_measure,
                           struct columns *columns);

/* The kind of a measure's column. `as_share` applies unless -show-as was given. */
static inline enum column_kind vtune_measure_kind(const struct vtune_request *request,
                                                  const struct measure *measure, bool as_share)
{
    if (request->units == SHOW_AS_USUAL ? as_share : request->units == SHOW_AS_PERCENT)
        return COLUMN_PERCENT;
    return measure->is_time ? COLUMN_SECONDS : COLUMN_COUNT;
}

/* An amount of the measure as a column of that kind shows it. */
static inline double vtune_measure_number(enum column_kind kind, const struct measure *measure,
                                          double amount)
{
    if (kind == COLUMN_PERCENT)
        return amount > 0 ? 100 * amount / measure->total : 0;
    return measure->is_time ? amount / SECOND : amount;
}
