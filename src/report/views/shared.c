/* Code that several functions share, with every name that it may have run under. */
#include "analysis/ranking.h"
#include "report/view.h"

static void add_row(const struct report *report, struct table *table,
                    const struct function_row *row, const char *candidate)
{
    report_add_cost(report, table, row->self);
    report_add_cost(report, table, row->total);
    table_add_text(table, row->function->module->name);
    table_add_text(table, candidate);
    table_add_text(table, row->function->name);
}

static struct error *show(const struct report *report)
{
    static const struct table_column columns[] = {
        REPORT_COST_COLUMNS("self_", "Self", "Self time", NULL),
        REPORT_COST_COLUMNS("total_", "Total", NULL, NULL),
        {"module", "Module", true},
        {"candidate", "May be", true},
        {"function", "Shown as", true},
    };
    const struct profile *profile = &report->query->profile;
    CLEANUP(map_deinit) struct map frames = {0}; /* function -> one of its frames */
    for (size_t frame = 1; frame < profile->recording->frames.count; frame++) {
        if (profile->recording->frames.items[frame].name.shared)
            map_put(&frames, profile->catalog.frames[frame].functions[0], 0, frame);
    }
    AUTO_ARRAY function_rows rows = ranking_of_functions(profile);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    size_t count = 0;
    array_each (row, &rows) {
        uint64_t frame = map_get(&frames, row->number, 0);
        const struct shared_code *shared = profile->recording->frames.items[frame].name.shared;
        for (uint32_t index = 0; shared && index < shared->count; index++) {
            if (count++ < report->limit)
                add_row(report, &table, row, frame_name_function(&shared->functions[index]));
        }
    }
    report_finish(report, &table, count, "names");
    return NULL;
}

const struct view view_shared = {
    .name = "shared",
    .help = "all names of code that the linker folded",
    .text_limit = 50,
    .takes_metric = true,
    .shows_interpreters = true,
    .show = show,
};
