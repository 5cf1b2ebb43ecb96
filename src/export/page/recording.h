/* The page of one recording. ui/data/recording.ts reads it. */
#pragma once

#include "export/page/source.h"
#include "report/query.h"

/* Runs the query, and appends the page, with the source files that lie in the folders. The
 * filter's `hides_interpreters` applies only to the findings and the table of the user's code. */
MUST_CHECK struct error *page_of_recording(struct query *query, const page_folders *folders,
                                           struct buffer *page);
