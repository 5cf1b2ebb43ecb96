/* The call tree from the outermost frames, as flat rows that name their parent. */
#include "cli/view.h"

enum {
    /* Deeper rows give their depth as a number, or the text would grow with its square. */
    MAX_INDENT = 40,
};

static const struct table_column columns[] = {
    {"id", NULL, false},
    {"parent", NULL, false},
    {"depth", NULL, false},
    VIEW_COST_COLUMNS("total_", "Total", "Total time", NULL),
    VIEW_COST_COLUMNS("self_", "Self", NULL, NULL),
    {"kind", "Kind", false},
    {"module", "Module", true},
    {"function", "Function", true},
    {"inlined", NULL, false},
};

static char *indented(const char *name, bool inlined, uint32_t depth, uint32_t step)
{
    const char *mark = inlined ? " (inlined)" : "";
    if (depth * step <= MAX_INDENT)
        return heap_format("%*s%s%s", (int)(depth * step), "", name, mark);
    return heap_format("%*s[%u] %s%s", MAX_INDENT, "", (unsigned)depth, name, mark);
}

static void add_cost(const struct view *view, struct table *table, const struct call_tree *tree,
                     struct cost cost)
{
    table_add_share(table, cost.weight, tree->calls.items[0].total.weight);
    (view->input->tally.event ? table_add_count : table_add_seconds)(table, cost.weight);
    table_add_count(table, cost.samples);
}

static void add_row(const struct view *view, struct table *table, const struct call_tree *tree,
                    const struct call_row *row, uint32_t step)
{
    const struct call *call = &tree->calls.items[row->call];
    const struct function *function = &view->input->profile.catalog.functions.items[call->function];
    AUTO_FREE char *label = view->format == TABLE_TEXT
                                ? indented(function->name, call->inlined, row->depth, step)
                                : NULL;
    table_add_integer(table, row->call);
    if (call->parent)
        table_add_integer(table, call->parent);
    else
        table_add_text(table, NULL);
    table_add_integer(table, row->depth);
    add_cost(view, table, tree, call->total);
    add_cost(view, table, tree, call->self);
    /* Beside waits, a column of that name would be taken for theirs. */
    bool hides_kinds = view->format == TABLE_TEXT && view->input->need == INPUT_WAITS;
    view_add_kinds(table, hides_kinds ? 0 : call->kinds);
    table_add_text(table, function->module->name);
    table_add_text(table, label ? label : function->name);
    table_add_boolean(table, call->inlined);
}

struct table view_tree_table(const struct view *view, const struct call_tree *tree, size_t limit)
{
    AUTO_ARRAY call_rows rows = call_tree_costliest(tree, limit);
    uint32_t deepest = 0;
    array_each (row, &rows)
        deepest = MAX(deepest, row->depth);
    struct table table = VIEW_TABLE(view, columns);
    table.hides_empty = true;
    array_each (row, &rows)
        add_row(view, &table, tree, row, deepest > MAX_INDENT / 3 ? 1 : 2);
    return table;
}

struct error *view_top_down(const struct view *view)
{
    const struct call_tree *tree = &view->input->profile.tree;
    CLEANUP(table_deinit) struct table table = view_tree_table(view, tree, view->limit);
    view_finish(view, &table, tree->calls.count - 1, "calls, the costliest");
    return NULL;
}
