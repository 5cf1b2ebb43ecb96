/* The page of a comparison: a differential flame graph. ui/diff/comparison.ts reads it. */
#pragma once

#include "report/diff/diff_report.h"

MUST_CHECK struct error *page_of_diff(const struct diff_report *report, struct buffer *page);
