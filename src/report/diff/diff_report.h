/* A comparison as a table and as JSON. */
#pragma once

#include "report/diff/comparison.h"
#include "report/table.h"

/* As --compare takes them. */
static const char *const diff_report_bases[] = {
    [DIFF_BY_REST] = "relative", [DIFF_BY_RATE] = "rate", [DIFF_BY_TOTAL] = "total"};

struct diff_report {
    const struct comparison *comparison;
    bool lists_all; /* and not only the changes */
    size_t limit;
    size_t width; /* the columns that text should fit in, or 0 for no limit */
    bool has_gate;
    double gate; /* the percentage of --fail-above */
};

/* How many rows there are to give, before the limit. */
size_t diff_report_available(const struct diff_report *report);

/* The caller owns it. */
struct table diff_report_table(const struct diff_report *report);

/* The members of the result, into an object that is open. */
void diff_report_append_json(const struct diff_report *report, struct json *json);
