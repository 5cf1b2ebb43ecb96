/* For each function, who calls it and whom it calls. */
#include "analysis/call_graph.h"
#include "analysis/ranking.h"
#include "report/number.h"
#include "report/view.h"

enum {
    MAX_NEIGHBOURS_IN_TEXT = 10,
};

static const struct table_column columns[] = {
    REPORT_COST_COLUMNS("", "Share", "Time", NULL),
    {"module", NULL, false},
    {"function", NULL, false},
    {"relation", NULL, false},
    {"other_module", NULL, false},
    {"other_function", NULL, false},
    {NULL, "Module", true},
    {NULL, "Function", true},
};

struct relation {
    const char *key;
    const char *lead; /* in text, before the name */
};

static const struct relation total = {"total", ""};
static const struct relation self = {"self", "  its own code"};
static const struct relation caller = {"caller", "  called by "};
static const struct relation origin = {"origin", "  on behalf of "};
static const struct relation callee = {"callee", "  calls "};

static void add_row(const struct report *report, struct table *table,
                    const struct function *function, const struct relation *relation,
                    const struct function *other, struct cost cost)
{
    report_add_cost(report, table, cost);
    table_add_text(table, function->module->name);
    table_add_text(table, function->name);
    table_add_text(table, relation->key);
    table_add_text(table, other ? other->module->name : NULL);
    table_add_text(table, other ? other->name : NULL);
    const struct function *shown = relation == &total ? function : other;
    AUTO_FREE char *label = heap_format("%s%s", relation->lead, shown ? shown->name : "");
    table_add_text(table, shown ? shown->module->name : "");
    table_add_text(table, label);
}

static void add_neighbours(const struct report *report, struct table *table,
                           const struct function_row *row, const struct relation *relation,
                           const call_paths *all)
{
    size_t count;
    const struct call_path *paths = call_paths_of(all, row->number, &count);
    bool brief = report->format == TABLE_TEXT && report->limit != SIZE_MAX;
    size_t shown = brief ? MIN(count, MAX_NEIGHBOURS_IN_TEXT) : count;
    for (size_t index = 0; index < shown; index++)
        add_row(report, table, row->function, relation, paths[index].steps[0], paths[index].cost);
    if (shown < count) {
        AUTO_FREE char *note = heap_format("%s%s more; --limit 0 shows all", relation->lead,
                                           number_count(count - shown).text);
        table_add_note(table, note);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct function_row *one = left;
    const struct function_row *other = right;
    int order = cost_compare(one->total, other->total);
    return order ? order : function_compare(one->function, other->function);
}

static bool is_in_chosen_module(const struct profile *profile, const struct function_row *row)
{
    const bool *modules = profile->selection.modules;
    return modules && modules[catalog_module_of(&profile->catalog, row->number)];
}

/* The functions that the filter names. Those of a module that it names come first, and by their
 * totals, which puts the ways into that module on top. */
static function_rows list_chosen(const struct profile *profile)
{
    AUTO_ARRAY function_rows all = ranking_of_functions(profile);
    function_rows rows = {0};
    array_each (row, &all) {
        if (profile->selection.functions[row->number] && is_in_chosen_module(profile, row))
            array_push(&rows, *row);
    }
    array_sort(&rows, compare_totals);
    array_each (row, &all) {
        if (profile->selection.functions[row->number] && !is_in_chosen_module(profile, row))
            array_push(&rows, *row);
    }
    return rows;
}

static struct error *show(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    AUTO_ARRAY function_rows rows = list_chosen(profile);
    if (!rows.count)
        return error_add(error_new("--frames hides every function that --function names"),
                         "they are system code, which --frames all shows");
    AUTO_ARRAY call_paths callers = call_graph_neighbours(profile, CALL_TO_CALLERS);
    AUTO_ARRAY call_paths callees = call_graph_neighbours(profile, CALL_TO_CALLEES);
    AUTO_ARRAY call_paths origins = profile->selection.modules
                                        ? call_graph_neighbours(profile, CALL_TO_ORIGINS)
                                        : (call_paths){0};
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    for (size_t index = 0; index < MIN(rows.count, report->limit); index++) {
        const struct function_row *row = &rows.items[index];
        if (index && report->format == TABLE_TEXT)
            table_add_note(&table, "");
        add_row(report, &table, row->function, &total, NULL, row->total);
        add_neighbours(report, &table, row, &origin, &origins);
        add_neighbours(report, &table, row, &caller, &callers);
        add_row(report, &table, row->function, &self, NULL, row->self);
        add_neighbours(report, &table, row, &callee, &callees);
    }
    report_finish(report, &table, rows.count, "functions");
    return NULL;
}

const struct view view_callers = {
    .name = "callers",
    .help = "each function's callers and callees",
    .text_limit = 10,
    .takes_metric = true,
    .show = show,
};
