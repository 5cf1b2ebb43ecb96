/* The threads' stacks at the end of a recording, as `stackout dump` shows them. */
#include "report/dump/dump.h"
#include "report/view.h"

static struct error *require_states(const struct sample_table *table)
{
    if (table->metrics[METRIC_THREAD_STATES].is_present)
        return NULL;
    return error_add(
        error_new("%s does not hold what the threads were doing at its end", table->path),
        sample_table_has_waits(table) ? "for their waits, see --view waits"
                                      : "for a running service: stackout dump TARGET");
}

static struct error *show(const struct report *report)
{
    if (report->format == TABLE_CSV)
        return error_usage("--view states is text or json, since each thread has a whole stack");
    if (!report->query->states.passed.count)
        return error_new("no thread's state passes the filters");
    (report->format == TABLE_JSON ? dump_write_json : dump_write_text)(report);
    return NULL;
}

const struct view view_states = {
    .name = "states",
    .help = "each thread's stack and wait at the end",
    .text_limit = SIZE_MAX,
    .needs = {FINDINGS_NEEDS, .require = require_states},
    .show = show,
};
