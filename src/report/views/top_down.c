/* The call tree from the outermost frames, as flat rows that name their parent. */
#include "report/profile_tables.h"
#include "report/view.h"

static struct error *show(const struct report *report)
{
    const struct call_tree *tree = &report->query->profile.tree;
    CLEANUP(table_deinit) struct table table = report_tree_table(report, tree, report->limit, true);
    report_finish(report, &table, tree->calls.count - 1, "calls, the costliest");
    return NULL;
}

const struct view view_top_down = {
    .name = "top-down",
    .help = "the call tree",
    .text_limit = 60,
    .takes_metric = true,
    .show = show,
};
