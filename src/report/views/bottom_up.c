/* Functions by their own time, and in text the chains of callers that led to it. */
#include "analysis/call_graph.h"
#include "report/number.h"
#include "report/profile_tables.h"
#include "report/view.h"

enum {
    MAX_CHAINS = 3,
    /* A chain after the first is shown if it has this part of the function's own time. */
    MIN_CHAIN_FRACTION = 20,
};

static void add_chain(const struct report *report, struct table *table,
                      const struct call_path *chain)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "%7s",
                  number_share(chain->cost.weight, report->query->profile.total.weight).text);
    for (uint32_t step = 0; step < chain->count; step++)
        buffer_format(&text, "%s <- %s", chain->gaps >> step & 1 ? " <- ..." : "",
                      chain->steps[step]->name);
    if (chain->continues)
        buffer_append_text(&text, " <- ...");
    if (chain->process)
        buffer_format(&text, " in %s", chain->process);
    table_add_note(table, buffer_string(&text));
}

static void add_chains(const struct report *report, struct table *table, const call_paths *all,
                       const struct function_row *row)
{
    size_t count;
    const struct call_path *chains = call_paths_of(all, row->number, &count);
    for (size_t index = 0; index < MIN(count, MAX_CHAINS); index++) {
        if (index && chains[index].cost.weight < row->self.weight / MIN_CHAIN_FRACTION)
            return;
        if (chains[index].count || chains[index].process)
            add_chain(report, table, &chains[index]);
    }
}

static struct error *show(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    AUTO_ARRAY function_rows rows = ranking_of_functions(profile);
    AUTO_ARRAY call_paths chains =
        report->format == TABLE_TEXT ? call_graph_chains(profile) : (call_paths){0};
    CLEANUP(table_deinit) struct table table = report_function_table(report, &rows, 0);
    for (size_t index = 0; index < MIN(rows.count, report->limit); index++) {
        report_add_function(report, &table, &rows.items[index]);
        add_chains(report, &table, &chains, &rows.items[index]);
    }
    report_finish(report, &table, rows.count, "functions");
    return NULL;
}

const struct view view_bottom_up = {
    .name = "bottom-up",
    .help = "functions by their own time",
    .text_limit = 20,
    .takes_metric = true,
    .show = show,
};
