/* The entries of the recording's log. */
#include "report/view.h"

static struct error *show(const struct report *report)
{
    static const char *const levels[] = {
        [LOG_LEVEL_INFO] = "info", [LOG_LEVEL_WARNING] = "warning", [LOG_LEVEL_ERROR] = "error"};
    static const struct table_column columns[] = {
        {"seconds", "Time", false},
        {"level", "Level", false},
        {"message", "Message", false},
    };
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    size_t available = 0;
    array_each (entry, &report->query->table.recording.log) {
        if (!filter_keeps_time(&report->query->filter, entry->time) || ++available > report->limit)
            continue;
        table_add_seconds(&table, entry->time);
        table_add_text(&table, levels[entry->level]);
        table_add_text(&table, entry->message);
    }
    if (!available && report->query->filter.times.count)
        return error_new("no entry of the log lies in that time range");
    report_finish(report, &table, available, "entries");
    return NULL;
}

const struct view view_log = {
    .name = "log",
    .help = "what happened while recording",
    .text_limit = 1000,
    .shows_no_samples = true,
    .show = show,
};
