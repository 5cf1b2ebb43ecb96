/* The page's samples, each with its time, so that the viewer can cut any range out of them. */
#pragma once

#include "export/page/names.h"
#include "report/query.h"

enum {
    PAGE_MAX_MILLIONS = 20, /* of samples; a browser's tab holds about 50 bytes for each */
};

/* Appends the tables of the query's rows that pass its filter. */
MUST_CHECK struct error *page_samples_write(struct page_names *names, const struct query *query,
                                            struct buffer *tables);

/* The table "counts" has the rows of each event, and of each metric with no table of its own. This
 * tells them apart: an event by its position among the events, and the others by numbers after
 * those. */
size_t page_samples_series(const struct sample_table *table, const struct metric *metric);
