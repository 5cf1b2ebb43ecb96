/* The tables of functions and of a call tree, which several views share. The caller owns each. */
#pragma once

#include "analysis/ranking.h"
#include "report/report.h"

/* The first `count` rows, as the summary and bottom-up show them. */
struct table report_function_table(const struct report *report, const function_rows *rows,
                                   size_t count);
void report_add_function(const struct report *report, struct table *table,
                         const struct function_row *row);

/* The costliest calls of a tree, as top-down shows them. Without `has_kinds`, the column that says
 * how a runtime ran each function is empty. */
struct table report_tree_table(const struct report *report, const struct call_tree *tree,
                               size_t limit, bool has_kinds);
