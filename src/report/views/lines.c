/* The source lines in which samples end. */
#include <inttypes.h>

#include "analysis/ranking.h"
#include "report/view.h"
#include "symbol/pe/store/store_path.h"

/* Text has room for the file's name but not for its folders. */
static char *short_place(const struct line_row *row)
{
    const char *name = store_path_name(row->file);
    if (!*name)
        return NULL;
    return row->line ? heap_format("%s:%" PRIu32, name, row->line) : heap_string(name);
}

static struct error *show(const struct report *report)
{
    static const struct table_column columns[] = {
        REPORT_COST_COLUMNS("self_", "Self", "Self time", NULL),
        {"file", NULL, false},
        {"line", NULL, false},
        {NULL, "Line", true},
        {"module", "Module", true},
        {"function", "Function", true},
    };
    AUTO_ARRAY line_rows rows = ranking_of_lines(&report->query->profile);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    for (size_t index = 0; index < MIN(rows.count, report->limit); index++) {
        const struct line_row *row = &rows.items[index];
        AUTO_FREE char *place = short_place(row);
        report_add_cost(report, &table, row->self);
        table_add_text(&table, *row->file ? row->file : NULL);
        if (row->line)
            table_add_integer(&table, row->line);
        else
            table_add_text(&table, NULL);
        table_add_text(&table, place);
        table_add_text(&table, row->function->module->name);
        table_add_text(&table, row->function->name);
    }
    report_finish(report, &table, rows.count, "lines");
    return NULL;
}

const struct view view_lines = {
    .name = "lines",
    .help = "time by source line",
    .text_limit = 30,
    .takes_metric = true,
    .show = show,
};
