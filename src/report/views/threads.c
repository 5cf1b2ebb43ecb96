/* Time by thread: on a CPU, and in a recording of waits also off it. */
#include "analysis/ranking.h"
#include "analysis/waits/thread_states.h"
#include "report/view.h"

/* clang-format off */
#define THREAD_COLUMNS \
    {"pid", "PID", false}, \
    {"tid", "TID", false}, \
    {"process", "Process", true}, \
    {"thread", "Thread", true}
/* clang-format on */

static void add_thread(struct table *table, const struct thread *thread)
{
    table_add_integer(table, thread->pid);
    table_add_integer(table, thread->tid);
    table_add_text(table, thread->process_name);
    table_add_text(table, thread->name);
}

static void show_states(const struct report *report)
{
    static const struct table_column columns[] = {
        REPORT_COST_COLUMNS("", NULL, NULL, NULL),
        {NULL, "Running", false},
        {NULL, "Ready", false},
        {NULL, "Blocked", false},
        {NULL, "Idle", false},
        THREAD_COLUMNS,
        {"running_seconds", NULL, false},
        {"ready_seconds", NULL, false},
        {"blocked_seconds", NULL, false},
        {"idle_seconds", NULL, false},
    };
    AUTO_ARRAY thread_states_rows rows = thread_states_of(&report->query->waits);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    for (size_t index = 0; index < MIN(rows.count, report->limit); index++) {
        struct states states = rows.items[index].states;
        report_add_cost(report, &table, rows.items[index].sampled);
        table_add_seconds(&table, states.running);
        table_add_seconds(&table, states.ready);
        table_add_seconds(&table, states.blocked - states.idle);
        table_add_seconds(&table, states.idle);
        add_thread(&table, rows.items[index].thread);
        table_add_seconds(&table, states.running);
        table_add_seconds(&table, states.ready);
        table_add_seconds(&table, states.blocked);
        table_add_seconds(&table, states.idle);
    }
    report_finish(report, &table, rows.count, "threads");
}

static void add_counted(struct table *table, const struct report *report,
                        const struct thread_row *row)
{
    const uint64_t times[] = {row->counted, row->ready};
    for (size_t index = 0; index < COUNT_OF(times); index++) {
        if (times[index] && profile_weighs(&report->query->profile, METRIC_CPU))
            table_add_seconds(table, times[index]);
        else
            table_add_text(table, NULL);
    }
}

static struct error *show(const struct report *report)
{
    static const struct table_column columns[] = {
        REPORT_COST_COLUMNS("", "Share", "Time", "Samples"),
        {NULL, "System's count", false},
        {NULL, "Ready", false},
        THREAD_COLUMNS,
        {"system_cpu_seconds", NULL, false},
        {"ready_seconds", NULL, false},
    };
    if (report->query->profile.scope == SELECT_ANY_METRIC &&
        sample_table_has_waits(&report->query->table)) {
        show_states(report);
        return NULL;
    }
    AUTO_ARRAY thread_rows rows = ranking_of_threads(&report->query->profile);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(rows.count, report->limit); index++) {
        report_add_cost(report, &table, rows.items[index].cost);
        add_counted(&table, report, &rows.items[index]);
        add_thread(&table, rows.items[index].thread);
        add_counted(&table, report, &rows.items[index]);
    }
    report_finish(report, &table, rows.count, "threads");
    return NULL;
}

const struct view view_threads = {
    .name = "threads",
    .help = "time by thread",
    .text_limit = 30,
    .needs = {AGGREGATE_BY_THREAD, .other_metrics = true, .waits = true},
    .takes_metric = true,
    .show = show,
};
