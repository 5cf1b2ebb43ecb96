/* Functions by their own time, and in text the chains of callers that led to it. */
#include "analysis/call_graph.h"
#include "cli/number.h"
#include "cli/view.h"

enum {
    MAX_CHAINS = 3,
    /* A chain after the first is shown if it has this part of the function's own time. */
    MIN_CHAIN_FRACTION = 20,
};

static const struct table_column columns[] = {
    VIEW_COST_COLUMNS("self_", "Self", "Self time", NULL),
    VIEW_COST_COLUMNS("total_", "Total", NULL, NULL),
    {"kind", "Kind", false},
    {"module", "Module", true},
    {"function", "Function", true},
};

static void add_function(const struct view *view, struct table *table,
                         const struct function_row *row)
{
    view_add_cost(view, table, row->self);
    view_add_cost(view, table, row->total);
    view_add_kinds(table, row->kinds);
    table_add_text(table, row->function->module->name);
    table_add_text(table, row->function->name);
}

struct table view_function_table(const struct view *view, const function_rows *rows, size_t count)
{
    struct table table = VIEW_TABLE(view, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < count; index++)
        add_function(view, &table, &rows->items[index]);
    return table;
}

static void add_chain(const struct view *view, struct table *table, const struct call_path *chain)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "%7s",
                  number_share(chain->cost.weight, view->input->profile.total.weight).text);
    for (uint32_t step = 0; step < chain->count; step++)
        buffer_format(&text, "%s <- %s", chain->gaps >> step & 1 ? " <- ..." : "",
                      chain->steps[step]->name);
    if (chain->continues)
        buffer_append_text(&text, " <- ...");
    if (chain->process)
        buffer_format(&text, " in %s", chain->process);
    table_add_note(table, buffer_string(&text));
}

static void add_chains(const struct view *view, struct table *table, const call_paths *all,
                       const struct function_row *row)
{
    size_t count;
    const struct call_path *chains = call_paths_of(all, row->number, &count);
    for (size_t index = 0; index < MIN(count, MAX_CHAINS); index++) {
        if (index && chains[index].cost.weight < row->self.weight / MIN_CHAIN_FRACTION)
            return;
        if (chains[index].count || chains[index].process)
            add_chain(view, table, &chains[index]);
    }
}

struct error *view_bottom_up(const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    AUTO_ARRAY function_rows rows = ranking_of_functions(profile);
    AUTO_ARRAY call_paths chains =
        view->format == TABLE_TEXT ? call_graph_chains(profile) : (call_paths){0};
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(rows.count, view->limit); index++) {
        add_function(view, &table, &rows.items[index]);
        add_chains(view, &table, &chains, &rows.items[index]);
    }
    view_finish(view, &table, rows.count, "functions");
    return NULL;
}
