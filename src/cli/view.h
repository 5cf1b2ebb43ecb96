/* The views of `stackout report`, and what they share. */
#pragma once

#include "analysis/calls/call_counts.h"
#include "analysis/ranking.h"
#include "cli/input.h"
#include "cli/table.h"

/* What was asked for. A view appends its whole result to `text`. */
struct view {
    const char *name;
    const struct input *input;
    enum table_format format;
    size_t limit;  /* the most rows to give */
    bool is_brief; /* nobody chose the limit, so text may leave out more */
    size_t width;  /* the columns that text should fit in, or 0 for no limit */
    struct buffer *text;
    struct json *lines; /* if not NULL, takes the summary's lines in place of `text` */
};

struct error *view_summary(const struct view *view);
struct error *view_bottom_up(const struct view *view);
struct error *view_top_down(const struct view *view);
struct error *view_callers(const struct view *view);
struct error *view_modules(const struct view *view);
struct error *view_threads(const struct view *view);
struct error *view_lines(const struct view *view);
struct error *view_waits(const struct view *view);
struct error *view_locks(const struct view *view);
struct error *view_io(const struct view *view);
struct error *view_events(const struct view *view);
struct error *view_calls(const struct view *view);
/* The only one that needs no profile. */
struct error *view_log(const struct view *view);

/* The summary's CSV and JSON. */
void view_summary_facts(const struct view *view);

/* The three columns that view_add_cost fills. A NULL title leaves that column out of text. */
/* clang-format off */
#define VIEW_COST_COLUMNS(prefix, share_title, time_title, samples_title) \
    {prefix "percent", share_title, false}, \
    {prefix "seconds", time_title, false}, \
    {prefix "samples", samples_title, false}
/* clang-format on */

void view_add_cost(const struct view *view, struct table *table, struct cost cost);

/* How a runtime ran a function, such as "interpreted+compiled". */
void view_add_kinds(struct table *table, uint8_t kinds);

/* An empty table of the view's width. */
#define VIEW_TABLE(view, column_array) \
    ((struct table){.columns = (column_array), \
                    .column_count = COUNT_OF(column_array), \
                    .width = (view)->width})

/* The first `count` rows as the table that the summary and bottom-up share. The caller owns it. */
struct table view_function_table(const struct view *view, const function_rows *rows, size_t count);

/* The costliest calls of a tree, as top-down shows them. The caller owns it. */
struct table view_tree_table(const struct view *view, const struct call_tree *tree, size_t limit);

/* Says in text that only some are shown, if that is so. */
void view_note_limit(const struct view *view, size_t shown, size_t available, const char *things);

/* Appends the table in the view's format. There were `available` things, such as "threads", before
 * the limit. */
void view_finish(const struct view *view, const struct table *table, size_t available,
                 const char *things);

/* "1,234 samples", or "1,234 of 5,678 samples" under a filter. The caller frees it. */
NEVER_NULL char *view_describe_samples(const struct profile *profile);

/* "1,234 calls of 5 functions", and what limits that. The caller frees it. */
NEVER_NULL char *view_describe_calls(const struct call_counts *counts);
