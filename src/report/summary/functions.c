/* The summary's table of the hottest functions. */
#include "analysis/user_code.h"
#include "report/findings/findings.h"
#include "report/profile_tables.h"
#include "report/summary/parts.h"

/* These two append their table, and return the cost of the rows beyond the limit, and their number.
 */
static struct cost append_leaves(const struct report *report, size_t *omitted)
{
    AUTO_ARRAY function_rows rows = ranking_of_functions(&report->query->profile);
    size_t hot = ranking_count_hot(&rows);
    CLEANUP(table_deinit)
    struct table table = report_function_table(report, &rows, MIN(hot, report->limit));
    table_append_text(&table, report->text);
    struct cost rest = {0};
    for (size_t index = report->limit; index < hot; index++, ++*omitted)
        cost_add(&rest, rows.items[index].self);
    return rest;
}

static struct cost append_user_code(const struct report *report, size_t *omitted)
{
    static const struct table_column columns[] = {
        {NULL, "Share", false},
        {NULL, "CPU time", false},
        {NULL, "Self", false},
        {NULL, "Module", true},
        {NULL, "Function, with the library code that it calls", true},
    };
    const struct profile *profile = &report->query->profile;
    const struct function *functions = profile->catalog.functions.items;
    AUTO_ARRAY user_functions rows = user_code_of(profile);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    struct cost rest = {0};
    array_each (row, &rows) {
        if ((size_t)(row - rows.items) >= report->limit) {
            cost_add(&rest, row->cost);
            ++*omitted;
            continue;
        }
        table_add_share(&table, row->cost.weight, profile->total.weight);
        table_add_seconds(&table, row->cost.weight);
        table_add_share(&table, row->self, profile->total.weight);
        table_add_text(&table, functions[row->function].module->name);
        table_add_text(&table, functions[row->function].name);
        if (!user_function_has_note(row))
            continue;
        AUTO_FREE char *note =
            heap_format("  %s in %s", number_share(row->in_main_leaf, profile->total.weight).text,
                        functions[row->main_leaf].name);
        table_add_note(&table, note);
    }
    table_append_text(&table, report->text);
    return rest;
}

static void add_table(const struct report *report)
{
    const struct query *query = report->query;
    const struct findings *findings = report->findings;
    bool hardly_runs = findings_have_fault(findings) &&
                       findings->all.items[findings->all.count - 1].kind != FINDING_HOT;
    if (cost_is_zero(query->profile.total) || (hardly_runs && report->is_brief))
        return;
    buffer_append_byte(report->text, '\n');
    /* Whoever chooses a module or the frames wants to see those, though they be the system's. */
    bool has_chosen =
        query->filter.patterns[FILTER_MODULE].count || !query->filter.hides_interpreters;
    size_t omitted = 0;
    struct cost rest =
        has_chosen ? append_leaves(report, &omitted) : append_user_code(report, &omitted);
    if (omitted)
        buffer_format(report->text, "The other %s is in %s more; see --view bottom-up.\n",
                      number_share(rest.weight, query->profile.total.weight).text,
                      number_count(omitted).text);
    if (query->profile.tree.hides_interpreter)
        buffer_append_text(
            report->text,
            "Self includes the interpreter's own C code, which --frames all lists apart.\n");
}

static void add_facts(struct facts *facts, const struct report *report)
{
    if (!facts->json)
        return;
    AUTO_ARRAY function_rows rows = ranking_of_functions(&report->query->profile);
    size_t hot = ranking_count_hot(&rows);
    size_t shown = MIN(hot, report->limit);
    CLEANUP(table_deinit) struct table table = report_function_table(report, &rows, shown);
    json_integer(facts->json, "omitted", hot - shown);
    table_append_json(&table, "functions", facts->json);
}

const struct summary_part summary_functions = {.table = add_table, .facts = add_facts};
