/* The page's samples, each with its time, so that the viewer can cut any range out of them. */
#pragma once

#include "analysis/waits/waits.h"
#include "export/page/names.h"

/* Reads the recording at `path` again, and appends the tables of what passes the filter. `waits` is
 * zeroed if there are none. */
MUST_CHECK struct error *page_samples_write(struct page_names *names, const struct filter *filter,
                                            const struct waits *waits, struct buffer *tables);
