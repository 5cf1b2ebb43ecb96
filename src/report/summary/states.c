/* The summary's part on what the threads were waiting for at the end, where there is little CPU
 * time to show. */
#include "report/dump/dump.h"
#include "report/number.h"
#include "report/summary/parts.h"

enum {
    /* Little is less than this part of one CPU. */
    LITTLE_CPU_DIVISOR = 20,
    MAX_ROWS = 6,
    MAX_IDLE_ROWS = 3, /* if no thread is in any other state */
};

/* Groups that differ only in the rest of their stacks. */
struct row {
    const struct dump_thread *first;
    size_t count;
};

static bool is_in_row(const struct dump_thread *thread, const struct row *row)
{
    const struct wait_item *one = thread->item, *other = row->first->item;
    return thread->state == row->first->state && one->kind == other->kind &&
           one->lock == other->lock && one->place.function == other->place.function;
}

static void add_row(const struct report *report, const struct dump *dump, const struct row *row)
{
    const struct wait_item *item = row->first->item;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    dump_append_state(&text, dump, row->first);
    if (row->count == 1 && !item->lock && waits_target(dump->states, item))
        buffer_format(&text, " (%s)", waits_target(dump->states, item));
    if (item->key->stack)
        buffer_format(&text, ", in %s", waits_function(dump->states, item->place.function)->name);
    summary_add_line(report, "", "%s %s", number_count(row->count).text, buffer_string(&text));
}

static void add_lines(const struct report *report)
{
    const struct query *query = report->query;
    if (!query->states.passed.count ||
        query->table.metrics[METRIC_CPU].total.weight >
            query->table.recording.progress.duration / LITTLE_CPU_DIVISOR)
        return;
    CLEANUP(dump_deinit) struct dump dump;
    dump_init(&dump, query);
    bool is_all_idle = dump.counts[DUMP_IDLE] == dump.threads.count;
    struct row rows[MAX_ROWS];
    size_t row_count = 0;
    array_each (thread, &dump.threads) {
        size_t index = 0;
        while (index < row_count && !is_in_row(thread, &rows[index]))
            index++;
        if (index < row_count)
            rows[index].count++;
        else if (is_all_idle ? row_count < MAX_IDLE_ROWS
                             : row_count < MAX_ROWS && thread->state != DUMP_IDLE)
            rows[row_count++] = (struct row){thread, 1};
    }
    CLEANUP(buffer_deinit) struct buffer counts = {0};
    dump_append_counts(&counts, &dump);
    summary_add_line(report, "At the end", "%s%s", buffer_string(&counts),
                     report->lines ? "" : "; --view states has their stacks");
    for (size_t index = 0; index < row_count; index++)
        add_row(report, &dump, &rows[index]);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    if (!report->query->states.passed.count)
        return;
    CLEANUP(dump_deinit) struct dump dump;
    dump_init(&dump, report->query);
    facts_open_group(facts, "threads_at_end", '{');
    for (enum dump_state state = 0; state < DUMP_STATE_COUNT; state++)
        facts_add_integer(facts, dump_state_key(state), dump.counts[state]);
    facts_close_group(facts, '}');
}

const struct summary_part summary_states = {.lines = add_lines, .facts = add_facts};
