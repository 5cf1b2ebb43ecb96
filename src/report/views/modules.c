/* The programs and libraries, by their own cost. */
#include "analysis/ranking.h"
#include "report/view.h"

static struct error *show(const struct report *report)
{
    static const struct table_column columns[] = {
        REPORT_COST_COLUMNS("self_", "Self", "Self time", NULL),
        REPORT_COST_COLUMNS("total_", "Total", NULL, NULL),
        {"module", "Module", true},
        {"system", NULL, false},
        {"path", "Path", true},
    };
    AUTO_ARRAY module_rows rows = ranking_of_modules(&report->query->profile);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    for (size_t index = 0; index < MIN(rows.count, report->limit); index++) {
        const struct module_row *row = &rows.items[index];
        report_add_cost(report, &table, row->self);
        report_add_cost(report, &table, row->total);
        table_add_text(&table, row->module->name);
        table_add_boolean(&table, row->module->system);
        table_add_text(&table, row->module->path);
    }
    report_finish(report, &table, rows.count, "modules");
    return NULL;
}

const struct view view_modules = {
    .name = "modules",
    .help = "time by program and library",
    .text_limit = 30,
    .takes_metric = true,
    .shows_interpreters = true,
    .show = show,
};
