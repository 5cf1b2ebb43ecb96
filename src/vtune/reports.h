/* The reports, and what they share. */
#pragma once

#include "vtune/grammar.h"
#include "vtune/traits.h"

enum report_units {
    REPORT_USUAL, /* values, but percentages for the totals of a tree */
    REPORT_VALUES,
    REPORT_PERCENT,
    REPORT_SAMPLES,
};

/* What was asked for. A report appends its whole result to `text`. */
struct report {
    const struct vtune_line *line;
    const struct dataset *dataset;
    const char *delimiter; /* NULL for text */
    enum report_units units;
    size_t limit;
    double threshold; /* the percentage of the sorted measure at which rows end, or 0 */
    ARRAY(const struct grouping *) groupings;
    struct buffer *text;
};

/* Both hotspots and hw-events. */
struct error *report_flat(const struct report *report);
struct error *report_top_down(const struct report *report);
struct error *report_callstacks(const struct report *report);
struct error *report_gprof(const struct report *report);
struct error *report_summary(const struct report *report);

/* Fills an empty sheet with a row for each group, those with the most of one measure first. Returns
 * the column of the first measure. */
size_t report_group(const struct report *report, size_t by_measure, struct sheet *sheet);

/* A measure's column, and a cell for it. */
void report_add_measure(const struct report *report, struct sheet *sheet,
                        const struct measure *measure, const char *suffix, bool as_share);
double report_number(const struct sheet_column *column, const struct measure *measure,
                     double amount);

/* Applies -sort-asc and -sort-desc, with earlier ones first. Equal rows keep their order. */
MUST_CHECK struct error *report_sort(const struct report *report, struct sheet *sheet);

/* Sets the column only if those flags sort by a measure first. */
MUST_CHECK struct error *report_sorted_measure(const struct report *report,
                                               const struct sheet *sheet, size_t *column);

/* The greatest in that column first. The other columns break ties. */
void report_sort_by(struct sheet *sheet, size_t column);

/* Applies -column, and appends the sheet; or for `-column=?` and the like, its titles. */
MUST_CHECK struct error *report_finish(const struct report *report, struct sheet *sheet);

/* Whether the flag has the value `?`. */
bool report_asks_about(const struct vtune_line *line, enum vtune_id id);
