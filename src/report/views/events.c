/* Each function's own events, and their ratios. */
#include <math.h>
#include <string.h>

#include "analysis/counters/event_counts.h"
#include "analysis/counters/event_ratios.h"
#include "base/text.h"
#include "report/require.h"
#include "report/summary/parts.h"
#include "report/view.h"

enum {
    COST_COLUMNS = 3,
    NAME_COLUMNS = 2,
};

typedef ARRAY(struct table_column) table_columns;

/* The ratios take the room of the counts that they are made of, which CSV and JSON still have. */
static bool shows_in_text(const struct metric *event, const struct event_ratios *overall)
{
    return event->is_present && !event_ratios_replace_event(overall, event->name);
}

/* A name from a recording must not reach a heading as it is. */
static const char *safe_name(struct arena *arena, const char *name, const char *suffix)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    text_append_visible(&text, name);
    for (char *at = buffer_string(&text); *at; at++) {
        if (strchr(",\"", *at) || (at == (char *)text.bytes && strchr("=+-@", *at)))
            *at = '_';
    }
    buffer_append_text(&text, suffix);
    return arena_copy(arena, text.bytes, text.size);
}

static table_columns list_columns(const struct metric_list *events,
                                  const struct event_ratios *overall, struct arena *arena)
{
    static const struct table_column first[] = {REPORT_COST_COLUMNS("self_", "CPU", NULL, NULL)};
    table_columns columns = {0};
    for (size_t index = 0; index < COUNT_OF(first); index++)
        array_push(&columns, first[index]);
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++) {
        struct event_ratio label = event_ratio_table[ratio];
        array_push(&columns,
                   (struct table_column){
                       label.key, overall->is_recorded[ratio] ? label.short_title : NULL, false});
    }
    array_each (event, events) {
        const char *name = safe_name(arena, event->name, "");
        array_push(&columns,
                   (struct table_column){name, shows_in_text(event, overall) ? name : NULL, false});
        array_push(&columns,
                   (struct table_column){safe_name(arena, event->name, "_samples"), NULL, false});
    }
    array_push(&columns, (struct table_column){"module", "Module", true});
    array_push(&columns, (struct table_column){"function", "Function", true});
    return columns;
}

static void add_row(const struct report *report, struct table *table, const struct event_row *row)
{
    const struct metric_list *events = &report->query->table.events;
    report_add_cost(report, table, row->cpu);
    struct event_ratios ratios = event_ratios_of(events, row->events);
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++) {
        if (isnan(ratios.values[ratio]))
            table_add_text(table, NULL);
        else
            table_add_ratio(table, ratios.values[ratio], event_ratio_table[ratio].decimals);
    }
    for (size_t index = 0; index < events->count; index++) {
        if (events->items[index].is_present)
            table_add_count(table, row->events[index].weight);
        else
            table_add_text(table, NULL);
        table_add_count(table, row->events[index].samples);
    }
    table_add_text(table, row->function->module->name);
    table_add_text(table, row->function->name);
}

/* Ratios and counts are too wide for one table, so each hides the other's columns. */
static void write_part(const struct report *report, const struct table *whole, size_t from,
                       size_t to)
{
    AUTO_FREE struct table_column *columns = heap_allocate(whole->column_count, sizeof(*columns));
    for (size_t index = 0; index < whole->column_count; index++) {
        columns[index] = whole->columns[index];
        if (index >= from && index < to)
            columns[index].title = NULL;
    }
    struct table part = *whole;
    part.columns = columns;
    buffer_append_byte(report->text, '\n');
    table_append_text(&part, report->text);
}

static void write_text(const struct report *report, const struct table *table, size_t available,
                       const struct event_ratios *overall)
{
    struct report totals = *report;
    totals.width = 100;
    totals.is_brief = false;
    summary_events.lines(&totals);
    bool has_ratios = false;
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++)
        has_ratios |= overall->is_recorded[ratio];
    size_t first_count = COST_COLUMNS + event_ratio_count;
    if (has_ratios) {
        write_part(report, table, first_count, table->column_count - NAME_COLUMNS);
        buffer_append_text(report->text,
                           "\n/ki is misses per 1,000 instructions. A dash is too few samples.\n");
    }
    write_part(report, table, has_ratios ? 0 : COST_COLUMNS, first_count);
    report_note_limit(report, report->limit, available, "functions");
}

static void write_json(const struct report *report, const struct table *table, size_t available)
{
    struct json json = report_begin_json(report);
    summary_events.facts(&(struct facts){.json = &json}, report);
    json_integer(&json, "omitted", available - MIN(available, report->limit));
    table_append_json(table, "rows", &json);
    json_close(&json, '}');
}

/* Every context switch ends in the same function of the kernel. */
static bool has_only_software_events(const struct sample_table *table)
{
    return events_are_all_software(&table->events);
}

static struct error *show(const struct report *report)
{
    const struct query *query = report->query;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &query->profile);
    TRY(event_counts_add_rows(&counts, &query->profile, &query->filter));
    struct event_ratios overall = event_ratios_of(&query->table.events, counts.sampled);
    CLEANUP(table_deinit) struct table table = {.width = report->width};
    AUTO_ARRAY table_columns columns = list_columns(&query->table.events, &overall, &table.storage);
    table.columns = columns.items;
    table.column_count = columns.count;
    for (size_t index = 0; index < MIN(counts.rows.count, report->limit); index++)
        add_row(report, &table, &counts.rows.items[index]);
    if (report->format == TABLE_TEXT)
        write_text(report, &table, counts.rows.count, &overall);
    else if (report->format == TABLE_CSV)
        table_append_csv(&table, report->text);
    else
        write_json(report, &table, counts.rows.count);
    return NULL;
}

const struct view view_events = {
    .name = "events",
    .help = "counters and their ratios, by function",
    .text_limit = 20,
    .needs = {.other_metrics = true, .require = require_events},
    .hides_system_code = has_only_software_events,
    .show = show,
};
