/* The summary: what is wrong, where the time went, what was recorded and how far to trust it. It is
 * the default view, and ends a collection. The view of quality gives the last of those in full. */
#pragma once

#include "report/view.h"

extern const struct view view_summary;

struct findings;

/* For the page: the list `noFault`, which has the summary's first line if no finding is a fault. */
void summary_write_no_fault(struct query *query, struct findings *findings, struct json *json);

/* For the page: the lines that no filter changes, as lists of labels and texts, and the wording of
 * the others. The list `quality` is the whole recording's: one line, and more where it is poor. */
void summary_write_lines(struct query *query, struct json *json);
