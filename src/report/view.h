/* The descriptor of a view of `stackout report`. A view is one file in views/ that defines one of
 * these, and one line in views.c. */
#pragma once

#include "report/report.h"

struct view {
    const char *name;
    const char *help;
    size_t text_limit; /* the rows that text gives without --limit */
    struct query_needs needs;
    bool takes_metric;       /* it can show any metric, and with --metric shows no other */
    bool shows_no_samples;   /* it has the table and no profile, and takes only filters of time */
    bool shows_interpreters; /* their own C frames, even without --frames all */
    /* Whether text defaults to --frames user-plus-one. NULL for never. */
    bool (*hides_system_code)(const struct sample_table *table);
    /* Appends the whole result to the report's text. */
    struct error *(*show)(const struct report *report);
};
