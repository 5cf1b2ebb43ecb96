/* Time by thread: on a CPU, and in a recording of waits also off it. */
#include "analysis/waits/thread_states.h"
#include "cli/view.h"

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

static void show_states(const struct view *view)
{
    static const struct table_column columns[] = {
        VIEW_COST_COLUMNS("", NULL, NULL, NULL),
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
    AUTO_ARRAY thread_states_rows rows = thread_states_of(&view->input->waits);
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    for (size_t index = 0; index < MIN(rows.count, view->limit); index++) {
        struct states states = rows.items[index].states;
        view_add_cost(view, &table, rows.items[index].sampled);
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
    view_finish(view, &table, rows.count, "threads");
}

static void add_counted(struct table *table, const struct view *view, const struct thread_row *row)
{
    const struct profile *profile = &view->input->profile;
    if (row->counted && profile->metric != METRIC_WAIT && !profile->tally->event)
        table_add_seconds(table, row->counted);
    else
        table_add_text(table, NULL);
}

struct error *view_threads(const struct view *view)
{
    static const struct table_column columns[] = {
        VIEW_COST_COLUMNS("", "Share", "Time", "Samples"),
        {NULL, "System's count", false},
        THREAD_COLUMNS,
        {"system_cpu_seconds", NULL, false},
    };
    if (view->input->profile.metric == METRIC_ANY && view->input->tally.waits.has_waits) {
        show_states(view);
        return NULL;
    }
    AUTO_ARRAY thread_rows rows = ranking_of_threads(&view->input->profile);
    CLEANUP(table_deinit) struct table table = VIEW_TABLE(view, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(rows.count, view->limit); index++) {
        view_add_cost(view, &table, rows.items[index].cost);
        add_counted(&table, view, &rows.items[index]);
        add_thread(&table, rows.items[index].thread);
        add_counted(&table, view, &rows.items[index]);
    }
    view_finish(view, &table, rows.count, "threads");
    return NULL;
}
