#include "report/profile_tables.h"

/* How a runtime ran a function, such as "interpreted+compiled". */
static void add_kinds(struct table *table, uint8_t kinds)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (enum code_kind kind = CODE_PLAIN + 1; kind < CODE_KIND_COUNT; kind++) {
        if (kinds >> kind & 1)
            buffer_format(&text, "%s%s", text.size ? "+" : "", code_kind_key(kind));
    }
    table_add_text(table, text.size ? buffer_string(&text) : NULL);
}

static const struct table_column function_columns[] = {
    REPORT_COST_COLUMNS("self_", "Self", "Self time", NULL),
    REPORT_COST_COLUMNS("total_", "Total", NULL, NULL),
    {"kind", "Kind", false},
    {"module", "Module", true},
    {"function", "Function", true},
};

void report_add_function(const struct report *report, struct table *table,
                         const struct function_row *row)
{
    report_add_cost(report, table, row->self);
    report_add_cost(report, table, row->total);
    add_kinds(table, row->kinds);
    table_add_text(table, row->function->module->name);
    table_add_text(table, row->function->name);
}

struct table report_function_table(const struct report *report, const function_rows *rows,
                                   size_t count)
{
    struct table table = REPORT_TABLE(report, function_columns);
    table.hides_empty = true;
    for (size_t index = 0; index < count; index++)
        report_add_function(report, &table, &rows->items[index]);
    return table;
}

enum {
    /* Deeper rows give their depth as a number, or the text would grow with its square. */
    MAX_INDENT = 40,
};

static const struct table_column tree_columns[] = {
    {"id", NULL, false},
    {"parent", NULL, false},
    {"depth", NULL, false},
    REPORT_COST_COLUMNS("total_", "Total", "Total time", NULL),
    REPORT_COST_COLUMNS("self_", "Self", NULL, NULL),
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

static void add_cost(const struct report *report, struct table *table, const struct call_tree *tree,
                     struct cost cost)
{
    table_add_share(table, cost.weight, call_tree_total(tree, tree->calls.items).weight);
    report_add_amount(table, report->query->profile.metric, cost.weight);
    table_add_count(table, cost.samples);
}

static void add_row(const struct report *report, struct table *table, const struct call_tree *tree,
                    const struct call_row *row, uint32_t step, bool has_kinds)
{
    const struct call *call = &tree->calls.items[row->call];
    const struct function *function =
        &report->query->profile.catalog.functions.items[call->function];
    AUTO_FREE char *label = report->format == TABLE_TEXT
                                ? indented(function->name, call->inlined, row->depth, step)
                                : NULL;
    table_add_integer(table, row->call);
    if (call->parent)
        table_add_integer(table, call->parent);
    else
        table_add_text(table, NULL);
    table_add_integer(table, row->depth);
    add_cost(report, table, tree, call_tree_total(tree, call));
    add_cost(report, table, tree, call_tree_self(tree, call));
    add_kinds(table, has_kinds ? call->kinds : 0);
    table_add_text(table, function->module->name);
    table_add_text(table, label ? label : function->name);
    table_add_boolean(table, call->inlined);
}

struct table report_tree_table(const struct report *report, const struct call_tree *tree,
                               size_t limit, bool has_kinds)
{
    AUTO_ARRAY call_rows rows = call_tree_costliest(tree, limit);
    uint32_t deepest = 0;
    array_each (row, &rows)
        deepest = MAX(deepest, row->depth);
    struct table table = REPORT_TABLE(report, tree_columns);
    table.hides_empty = true;
    array_each (row, &rows)
        add_row(report, &table, tree, row, deepest > MAX_INDENT / 3 ? 1 : 2, has_kinds);
    return table;
}
