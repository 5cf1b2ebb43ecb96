/* The views that are plain lists: modules, source lines and the log. */
#include <inttypes.h>

#include "cli/view.h"
#include "symbol/pe/store/store_path.h"

struct error *view_modules(const struct view *view)
{
    static const struct table_column columns[] = {
        VIEW_COST_COLUMNS("self_", "Self", "Self time", NULL),
        VIEW_COST_COLUMNS("total_", "Total", NULL, NULL),
        {"module", "Module", true},
        {"system", NULL, false},
        {"path", "Path", true},
    };
    AUTO_ARRAY module_rows rows = ranking_of_modules(&view->input->profile);
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    for (size_t index = 0; index < MIN(rows.count, view->limit); index++) {
        const struct module_row *row = &rows.items[index];
        view_add_cost(view, &table, row->self);
        view_add_cost(view, &table, row->total);
        table_add_text(&table, row->module->name);
        table_add_boolean(&table, row->module->system);
        table_add_text(&table, row->module->path);
    }
    view_finish(view, &table, rows.count, "modules");
    return NULL;
}

/* Text has room for the file's name but not for its folders. */
static char *short_place(const struct line_row *row)
{
    const char *name = store_path_name(row->file);
    if (!*name)
        return NULL;
    return row->line ? heap_format("%s:%" PRIu32, name, row->line) : heap_string(name);
}

struct error *view_lines(const struct view *view)
{
    static const struct table_column columns[] = {
        VIEW_COST_COLUMNS("self_", "Self", "Self time", NULL),
        {"file", NULL, false},
        {"line", NULL, false},
        {NULL, "Line", true},
        {"module", "Module", true},
        {"function", "Function", true},
    };
    AUTO_ARRAY line_rows rows = ranking_of_lines(&view->input->profile);
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    for (size_t index = 0; index < MIN(rows.count, view->limit); index++) {
        const struct line_row *row = &rows.items[index];
        AUTO_FREE char *place = short_place(row);
        view_add_cost(view, &table, row->self);
        table_add_text(&table, *row->file ? row->file : NULL);
        if (row->line)
            table_add_integer(&table, row->line);
        else
            table_add_text(&table, NULL);
        table_add_text(&table, place);
        table_add_text(&table, row->function->module->name);
        table_add_text(&table, row->function->name);
    }
    view_finish(view, &table, rows.count, "lines");
    return NULL;
}

struct error *view_log(const struct view *view)
{
    static const char *const levels[] = {
        [LOG_LEVEL_INFO] = "info", [LOG_LEVEL_WARNING] = "warning", [LOG_LEVEL_ERROR] = "error"};
    static const struct table_column columns[] = {
        {"seconds", "Time", false},
        {"level", "Level", false},
        {"message", "Message", false},
    };
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    size_t available = 0;
    array_each (entry, &view->input->tally.recording.log) {
        if (!filter_keeps_time(&view->input->filter, entry->time) || ++available > view->limit)
            continue;
        table_add_seconds(&table, entry->time);
        table_add_text(&table, levels[entry->level]);
        table_add_text(&table, entry->message);
    }
    if (!available && view->input->filter.times.count)
        return error_new("no entry of the log lies in that time range");
    view_finish(view, &table, available, "entries");
    return NULL;
}
