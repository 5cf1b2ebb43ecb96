/* The summary: what was recorded, how far to trust it, and where the time went. It is the default
 * view, and ends a collection. */
#pragma once

#include "report/view.h"

extern const struct view view_summary;

/* For the page: the lines that no filter changes, as lists of labels and texts, and the wording of
 * the others. */
void summary_write_lines(struct query *query, struct json *json);
