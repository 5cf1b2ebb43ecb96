/* The summary's table of the hottest functions. */
#include "report/profile_tables.h"
#include "report/summary/parts.h"

static void add_table(const struct report *report)
{
    if (cost_is_zero(report->query->profile.total))
        return;
    AUTO_ARRAY function_rows rows = ranking_of_functions(&report->query->profile);
    size_t hot = ranking_count_hot(&rows);
    CLEANUP(table_deinit)
    struct table table = report_function_table(report, &rows, MIN(hot, report->limit));
    buffer_append_byte(report->text, '\n');
    table_append_text(&table, report->text);
    struct cost rest = {0};
    for (size_t index = report->limit; index < hot; index++)
        cost_add(&rest, rows.items[index].self);
    if (!cost_is_zero(rest))
        buffer_format(report->text, "\nThe other %s is in %s more, which --view bottom-up shows.\n",
                      number_share(rest.weight, report->query->profile.total.weight).text,
                      number_count(hot - report->limit).text);
    if (report->query->profile.tree.hides_interpreter)
        buffer_format(
            report->text,
            "%sSelf includes the interpreter's own C code, which --frames all lists apart.\n",
            cost_is_zero(rest) ? "\n" : "");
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
