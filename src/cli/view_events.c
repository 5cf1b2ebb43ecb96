/* Each function's own events, and their ratios. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "cli/event_parts.h"

enum {
    COST_COLUMNS = 3,
    NAME_COLUMNS = 2,
};

typedef ARRAY(struct table_column) table_columns;

/* The ratios take the room of the counts that they are made of, which CSV and JSON still have. */
static bool shows_in_text(const struct tallied_event *event, const struct event_ratios *overall)
{
    return event->is_counted && !event_ratios_replace_event(overall, event->name);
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

static table_columns list_columns(const struct event_tally *tally,
                                  const struct event_ratios *overall, struct arena *arena)
{
    static const struct table_column first[] = {VIEW_COST_COLUMNS("self_", "CPU", NULL, NULL)};
    table_columns columns = {0};
    for (size_t index = 0; index < COUNT_OF(first); index++)
        array_push(&columns, first[index]);
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++) {
        struct event_ratio label = event_ratio_table[ratio];
        array_push(&columns,
                   (struct table_column){
                       label.key, overall->is_recorded[ratio] ? label.short_title : NULL, false});
    }
    array_each (event, &tally->events) {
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

static void add_row(const struct view *view, struct table *table, const struct event_row *row)
{
    const struct event_tally *tally = &view->input->tally.events;
    view_add_cost(view, table, row->cpu);
    struct event_ratios ratios = event_ratios_of(tally, row->events);
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++) {
        if (isnan(ratios.values[ratio]))
            table_add_text(table, NULL);
        else
            table_add_ratio(table, ratios.values[ratio], event_ratio_table[ratio].decimals);
    }
    for (size_t index = 0; index < tally->events.count; index++) {
        if (tally->events.items[index].is_counted)
            table_add_count(table, row->events[index].weight);
        else
            table_add_text(table, NULL);
        table_add_count(table, row->events[index].samples);
    }
    table_add_text(table, row->function->module->name);
    table_add_text(table, row->function->name);
}

/* Ratios and counts are too wide for one table, so each hides the other's columns. */
static void write_part(const struct view *view, const struct table *whole, size_t from, size_t to)
{
    AUTO_FREE struct table_column *columns = heap_allocate(whole->column_count, sizeof(*columns));
    for (size_t index = 0; index < whole->column_count; index++) {
        columns[index] = whole->columns[index];
        if (index >= from && index < to)
            columns[index].title = NULL;
    }
    struct table part = *whole;
    part.columns = columns;
    buffer_append_byte(view->text, '\n');
    table_append_text(&part, view->text);
}

static void write_text(const struct view *view, const struct table *table, size_t available,
                       const struct event_ratios *overall)
{
    struct view totals = *view;
    totals.width = 100;
    totals.is_brief = false;
    summary_events_lines(&totals);
    bool has_ratios = false;
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++)
        has_ratios |= overall->is_recorded[ratio];
    size_t first_count = COST_COLUMNS + event_ratio_count;
    if (has_ratios) {
        write_part(view, table, first_count, table->column_count - NAME_COLUMNS);
        buffer_append_text(view->text,
                           "\n/ki is misses per 1,000 instructions. A dash is too few samples.\n");
    }
    write_part(view, table, has_ratios ? 0 : COST_COLUMNS, first_count);
    view_note_limit(view, view->limit, available, "functions");
}

static void write_json(const struct view *view, const struct table *table, size_t available)
{
    struct json json = {.text = view->text};
    json_open(&json, NULL, '{');
    json_string(&json, "view", view->name);
    json_string(&json, "damage", view->input->tally.recording.damage);
    summary_events_facts(&(struct facts){.json = &json}, view);
    json_integer(&json, "omitted", available - MIN(available, view->limit));
    table_append_json(table, "rows", &json);
    json_close(&json, '}');
}

struct error *view_events(const struct view *view)
{
    const struct input *input = view->input;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &input->profile);
    TRY(event_counts_add_rows(&counts, &input->profile, &input->filter));
    struct event_ratios overall = event_ratios_of(&input->tally.events, counts.sampled);
    CLEANUP(table_deinit) struct table table = {.width = view->width};
    AUTO_ARRAY table_columns columns = list_columns(&input->tally.events, &overall, &table.storage);
    table.columns = columns.items;
    table.column_count = columns.count;
    for (size_t index = 0; index < MIN(counts.rows.count, view->limit); index++)
        add_row(view, &table, &counts.rows.items[index]);
    if (view->format == TABLE_TEXT)
        write_text(view, &table, counts.rows.count, &overall);
    else if (view->format == TABLE_CSV)
        table_append_csv(&table, view->text);
    else
        write_json(view, &table, counts.rows.count);
    return NULL;
}
