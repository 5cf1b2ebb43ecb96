#include "cli/event_parts.h"

#include <string.h>

#include "base/suggest.h"
#include "cli/console.h"

static const char *how_to_get_events(const struct recording *recording)
{
    return recording_is_from_windows(recording)
               ? "on Windows stackout has the timer only; see --view bottom-up"
               : "to record events: stackout record --analysis hardware TARGET";
}

struct error *event_parts_require(const struct input *input)
{
    const struct recording *recording = &input->tally.recording;
    if (input->tally.events.events.count)
        return NULL;
    struct error *error = error_new("%s holds no events", input->path);
    if (!recording_is_from_windows(recording) &&
        strcmp(recording->header.analysis, analysis_names[ANALYSIS_HARDWARE]) == 0)
        return input_point_to_log(input, error);
    return error_add(error, "%s", how_to_get_events(recording));
}

static struct error *unknown_metric(const struct input *input)
{
    static const char *const others[] = {"cpu", "wait", "calls"};
    struct error *error = error_usage(
        "--metric takes cpu, wait, calls or an event of the recording, not '%s'", input->event);
    struct suggestion suggestion = {.typed = input->event};
    for (size_t index = 0; index < COUNT_OF(others); index++)
        suggestion_offer(&suggestion, others[index]);
    CLEANUP(buffer_deinit) struct buffer list = {0};
    array_each (event, &input->tally.events.events) {
        suggestion_offer(&suggestion, event->name);
        buffer_format(&list, "%s%s", list.size ? ", " : "", event->name);
    }
    if (suggestion.best)
        return error_add(error, "did you mean %s?", suggestion.best);
    return list.size
               ? error_add(error, "it has %s", buffer_string(&list))
               : error_add(error, "it has none; %s", how_to_get_events(&input->tally.recording));
}

/* Counters are read for a thread together with all that it has started. */
static void warn_of_stackless(const struct tallied_event *event)
{
    uint64_t all = 0, stackless = 0;
    array_each (entry, &event->entries) {
        all += entry->cost.weight;
        stackless += entry->is_unsampled ? entry->cost.weight : 0;
    }
    if (stackless > all / 10)
        console_note("%.0f%% of %s have no stack; a thread's part of those includes that of the "
                     "threads and processes that it started",
                     100 * (double)stackless / (double)all, event->name);
}

struct error *event_parts_weigh(struct input *input)
{
    const struct tallied_event *event = event_tally_find(&input->tally.events, input->event);
    if (!event)
        return unknown_metric(input);
    if (!event->is_counted)
        return input_point_to_log(input, error_new("%s was not counted: it was %s", event->name,
                                                   event_tally_why_unknown(event)));
    if (!event->total.samples)
        return error_new("%s has no stacks: its count is 0", event->name);
    warn_of_stackless(event);
    tally_weigh_event(&input->tally, event);
    return NULL;
}

static const char *replace_end(struct arena *arena, const char *text, const char *old,
                               const char *new)
{
    size_t length = text ? strlen(text) : 0;
    if (length < strlen(old) || strcmp(text + length - strlen(old), old) != 0)
        return text;
    AUTO_FREE char *changed = heap_format("%.*s%s", (int)(length - strlen(old)), text, new);
    return arena_copy(arena, changed, strlen(changed));
}

const struct table_column *event_parts_columns(const struct table *table, struct arena *arena)
{
    struct table_column *columns =
        arena_copy(arena, table->columns, table->column_count * sizeof(*columns));
    for (struct table_column *column = columns; column < columns + table->column_count; column++) {
        column->key = replace_end(arena, column->key, "seconds", "count");
        column->title = replace_end(arena, column->title, "time", "count");
        column->title = replace_end(arena, column->title, "Time", "Count");
    }
    return columns;
}
