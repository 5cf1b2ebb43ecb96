/* Rare slowness: each function's longest unbroken stretches, and what the slowest busy stretches of
 * the threads hold that their usual ones do not. */
#include <inttypes.h>

#include "analysis/bursts/longest_stretches.h"
#include "analysis/bursts/slow_stretches.h"
#include "base/text.h"
#include "report/number.h"
#include "report/view.h"
#include "report/wait_tables.h"

enum {
    MAX_TICKS = 1 << 21,
    FRAMES_PER_STEP = 32,
    MAX_CALLERS = 4,
    MAX_FRAMES_TO_CALLERS = 1024,
    /* Text leaves out a function whose longest stretch is its callee's, but for this part. */
    SAME_DIVISOR = 10,
    MAX_COMPARED_ROWS = 256,
    ROWS_PER_GROUP = 5,
};

static const struct function *function_of(const struct report *report, uint32_t number)
{
    return &report->query->profile.catalog.functions.items[number];
}

static const struct thread *thread_of(const struct report *report, const struct stretch *stretch)
{
    return &report->query->table.recording.threads.items[stretch->thread];
}

static bool is_named(const struct report *report, uint32_t function)
{
    const struct profile *profile = &report->query->profile;
    const bool *modules = profile->selection.modules;
    return profile->selection.functions[function] &&
           (!modules || modules[catalog_module_of(&profile->catalog, function)]);
}

static bool names_code(const struct report *report)
{
    const struct filter *filter = &report->query->filter;
    return filter->patterns[FILTER_FUNCTION].count || filter->patterns[FILTER_MODULE].count;
}

/* The rows are sorted by length, with a caller before its callee. */
static bool is_callees(const function_stretch_rows *rows, const struct function_stretches *row)
{
    uint64_t length = stretch_length(row->longest);
    const struct function_stretches *end =
        row + MIN((size_t)(rows->items + rows->count - row), MAX_COMPARED_ROWS);
    for (const struct function_stretches *next = row + 1;
         next < end && stretch_length(next->longest) >= length - length / SAME_DIVISOR; next++) {
        if (stretches_coincide(row->longest, next->longest) && next->count <= row->count)
            return true;
    }
    return false;
}

static void drop_rows(const struct report *report, function_stretch_rows *rows)
{
    bool is_abridged = report->format == TABLE_TEXT && report->is_brief && !names_code(report);
    size_t kept = 0;
    array_each (row, rows) {
        if (is_named(report, row->longest->function) && !(is_abridged && is_callees(rows, row)))
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

static void note_callers(struct table *table, const struct report *report,
                         const struct activity *activity, const struct stretch *stretch)
{
    const struct stack_node *nodes = activity->profile->recording->stacks.items;
    CLEANUP(buffer_deinit) struct buffer note = {0};
    size_t shown = 0;
    uint32_t callee = stretch->function;
    uint32_t index = stretch->inlined + 1;
    uint32_t node = stretch->node;
    for (size_t steps = 0; node && shown <= MAX_CALLERS && steps < MAX_FRAMES_TO_CALLERS; steps++) {
        const struct catalog_frame *frame = &activity->profile->catalog.frames[nodes[node].frame];
        if (index >= frame->count) {
            node = nodes[node].parent;
            index = 0;
            continue;
        }
        uint32_t caller = frame->functions[index++];
        if (caller == callee || !(activity_traits(activity, caller) & TRAIT_IS_USERS))
            continue;
        callee = caller;
        buffer_format(&note, " <- %s",
                      shown++ < MAX_CALLERS ? function_of(report, caller)->name : "...");
    }
    if (shown)
        table_add_note(table, buffer_string(&note));
}

static void add_stretch(struct table *table, const struct report *report,
                        const struct function_stretches *row, size_t rank)
{
    const struct stretch *stretch = &row->longest[rank];
    const struct thread *thread = thread_of(report, stretch);
    const struct function *function = function_of(report, stretch->function);
    table_add_duration(table, stretch_length(stretch));
    table_add_seconds(table, stretch->times.cpu);
    if (sample_table_has_waits(&report->query->table))
        table_add_duration(table, stretch->times.blocked);
    else
        table_add_text(table, NULL);
    table_add_seconds(table, stretch->range.from);
    table_add_seconds(table, stretch->range.to);
    table_add_count(table, stretch->steps);
    table_add_integer(table, rank + 1);
    table_add_count(table, row->count);
    table_add_duration(table, row->time / row->count);
    table_add_integer(table, thread->pid);
    table_add_integer(table, thread->tid);
    table_add_text(table, thread->name);
    table_add_text(table, function->module->name);
    table_add_text(table, function->name);
}

static void note_others(struct table *table, const struct function_stretches *row)
{
    CLEANUP(buffer_deinit) struct buffer note = {0};
    for (size_t rank = 1; rank < row->kept; rank++)
        buffer_format(&note, "%s %s at %s", rank == 1 ? " then" : ",",
                      number_duration(stretch_length(&row->longest[rank])).text,
                      number_seconds(row->longest[rank].range.from).text);
    if (note.size)
        table_add_note(table, buffer_string(&note));
}

static struct table stretch_table(const struct report *report, const struct activity *activity,
                                  const function_stretch_rows *rows)
{
    static const struct table_column columns[] = {
        {"seconds", "Longest", false},
        {"cpu_seconds", NULL, false},
        {"blocked_seconds", "Blocked", false},
        {"start_seconds", "At", false},
        {"end_seconds", NULL, false},
        {"samples", NULL, false},
        {"rank", NULL, false},
        {"stretches", "Stretches", false},
        {"mean_seconds", "Mean", false},
        {"pid", NULL, false},
        {"tid", "TID", false},
        {"thread", "Thread", true},
        {"module", NULL, false},
        {"function", "Function", true},
    };
    struct table table = REPORT_TABLE(report, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(rows->count, report->limit); index++) {
        const struct function_stretches *row = &rows->items[index];
        for (size_t rank = 0; rank < (report->format == TABLE_TEXT ? 1 : row->kept); rank++)
            add_stretch(&table, report, row, rank);
        if (report->format == TABLE_TEXT) {
            note_callers(&table, report, activity, row->longest);
            note_others(&table, row);
        }
    }
    return table;
}

static struct table difference_table(const struct report *report, const struct slow_group *group)
{
    static const struct table_column columns[] = {
        {"slow_percent", "Of slow", false},   {"slow_seconds", "In each", false},
        {"usual_percent", "Of usual", false}, {"usual_seconds", "In each", false},
        {"module", "Module", true},           {"function", "Function", true},
    };
    struct table table = REPORT_TABLE(report, columns);
    for (size_t index = 0; index < group->function_count; index++) {
        const struct slow_function *row = &group->functions[index];
        table_add_share(&table, row->in_slow, group->slow_time);
        table_add_duration(&table, row->in_slow / MAX(group->slow_count, 1));
        table_add_share(&table, row->in_usual, group->usual_time);
        table_add_duration(&table, row->in_usual / MAX(group->usual_count, 1));
        table_add_text(&table, function_of(report, row->function)->module->name);
        table_add_text(&table, function_of(report, row->function)->name);
    }
    return table;
}

static void append_group(const struct report *report, const struct slow_group *group)
{
    const struct stretch *slowest = group->slowest;
    const struct thread *thread = thread_of(report, slowest);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "%s (%" PRIu32 ")", *thread->name ? thread->name : "thread", thread->tid);
    if (group->group->count > 1)
        buffer_format(&line, " and %s like it", number_count(group->group->count - 1).text);
    buffer_format(&line, ": %s slow of %s, up to %s at %s; the median is %s",
                  number_count(group->slow_count).text,
                  number_count(group->slow_count + group->usual_count).text,
                  number_duration(stretch_length(slowest)).text,
                  number_seconds(slowest->range.from).text, number_duration(group->median).text);
    buffer_append_byte(report->text, '\n');
    text_append_paragraph(report->text, "", 0, buffer_string(&line), report->width ?: SIZE_MAX / 2,
                          3);
    CLEANUP(table_deinit) struct table table = difference_table(report, group);
    if (group->function_count)
        table_append_text(&table, report->text);
    else
        buffer_append_text(report->text, "They hold the same functions as the usual ones.\n");
}

static void write_text(const struct report *report, const struct table *table, size_t available,
                       const slow_groups *groups)
{
    bool has_waits = sample_table_has_waits(&report->query->table);
    buffer_format(report->text, "Longest unbroken stretches, on a CPU%s\n\n",
                  has_waits ? " or blocked" : "; -a waits would add the time blocked");
    table_append_text(table, report->text);
    report_note_limit(report, report->limit, available, "functions");
    if (report->query->tick_log.stride > 1)
        buffer_format(report->text,
                      "Each %" PRIu32
                      " samples of a thread were taken as one; --time gives finer detail.\n",
                      report->query->tick_log.stride);
    if (!groups->count)
        return;
    buffer_format(report->text,
                  "\nWhat the slowest busy stretches (%s) hold that the usual ones do not\n",
                  has_waits ? "from one idle wait to the next" : "runs of samples");
    size_t limit = report->is_brief ? report->limit / ROWS_PER_GROUP : report->limit;
    for (size_t index = 0; index < MIN(groups->count, limit); index++)
        append_group(report, &groups->items[index]);
    report_note_limit(report, limit, groups->count, "groups of threads");
}

static void write_group(struct json *json, const struct report *report,
                        const struct slow_group *group)
{
    json_open(json, NULL, '{');
    json_string(json, "thread", thread_of(report, group->slowest)->name);
    json_integer(json, "threads", group->group->count);
    json_integer(json, "stretches", group->slow_count + group->usual_count);
    json_integer(json, "slow_stretches", group->slow_count);
    wait_json_seconds(json, "median_seconds", group->median);
    json_open(json, "longest", '[');
    for (const struct stretch *stretch = group->slowest; stretch < group->slowest + group->kept;
         stretch++) {
        json_open_row(json, NULL);
        wait_json_seconds(json, "seconds", stretch_length(stretch));
        wait_json_seconds(json, "start_seconds", stretch->range.from);
        wait_json_seconds(json, "end_seconds", stretch->range.to);
        json_integer(json, "tid", thread_of(report, stretch)->tid);
        json_close(json, '}');
    }
    json_close(json, ']');
    CLEANUP(table_deinit) struct table table = difference_table(report, group);
    table_append_json(&table, "functions", json);
    json_close(json, '}');
}

static void write_json(const struct report *report, const struct table *table, size_t available,
                       const slow_groups *groups)
{
    const struct query *query = report->query;
    struct json json = report_begin_json(report);
    json_integer(&json, "samples", query->profile.total.samples);
    wait_json_seconds(&json, "cpu_seconds", query->profile.total.weight);
    json_integer(&json, "omitted", available - MIN(available, report->limit));
    json_integer(&json, "stride", query->tick_log.stride);
    table_append_json(table, "rows", &json);
    json_open(&json, "slowest", '[');
    for (size_t index = 0; index < MIN(groups->count, report->limit); index++)
        write_group(&json, report, &groups->items[index]);
    json_close(&json, ']');
    json_close(&json, '}');
}

/* A filter of code keeps the groups whose slow stretches hold that code. */
static void drop_groups(const struct report *report, slow_groups *groups)
{
    size_t kept = 0;
    array_each (group, groups) {
        bool passes = !names_code(report);
        for (size_t index = 0; index < group->function_count; index++)
            passes |= is_named(report, group->functions[index].function);
        if (passes)
            groups->items[kept++] = *group;
    }
    groups->count = kept;
}

static struct error *show(const struct report *report)
{
    const struct query *query = report->query;
    CLEANUP(wait_stacks_deinit) struct wait_stacks stacks;
    wait_stacks_init(&stacks, &query->profile);
    CLEANUP(activity_deinit) struct activity activity;
    activity_init(&activity, &stacks, &query->filter, &query->tick_log, &query->waits, &query->gc);
    CLEANUP(stretch_walker_deinit) struct stretch_walker walker;
    bool only_users = query->filter.frames != FILTER_FRAMES_ALL && !names_code(report);
    stretch_walker_init(&walker, &activity, only_users, FRAMES_PER_STEP);
    struct stretch_walker fresh = walker;
    AUTO_ARRAY function_stretch_rows rows = longest_stretches_of(&walker);
    drop_rows(report, &rows);
    CLEANUP(table_deinit) struct table table = stretch_table(report, &activity, &rows);
    if (report->format == TABLE_CSV) {
        table_append_csv(&table, report->text);
        return NULL;
    }
    AUTO_ARRAY slow_groups groups = slow_stretches_of(&fresh);
    drop_groups(report, &groups);
    (report->format == TABLE_TEXT ? write_text : write_json)(report, &table, rows.count, &groups);
    return NULL;
}

const struct view view_bursts = {
    .name = "bursts",
    .help = "stalls and rare bursts",
    .text_limit = 15,
    .needs = {.other_metrics = true, .waits = true, .max_ticks = MAX_TICKS, .skips_tree = true},
    .hides_system_code = wait_hides_system_code,
    .show = show,
};
