#include "report/report.h"

#include "base/text.h"
#include "os/os.h"
#include "report/number.h"
#include "report/summary/phrases.h"
#include <ctype.h>
#include <string.h>

void report_add_amount(struct table *table, const struct metric *metric, uint64_t value)
{
    (metric_is_time(metric) ? table_add_seconds : table_add_count)(table, value);
}

char *report_describe_amount(const struct metric *metric, uint64_t value)
{
    return metric_is_time(metric)
               ? heap_format("%s of %s", number_seconds(value).text, metric->noun)
               : heap_format("%s %s", number_count(value).text, metric->noun);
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

const struct table_column *report_columns_for(const struct metric *metric,
                                              const struct table *table, struct arena *arena)
{
    if (metric_is_time(metric))
        return table->columns;
    const char *unit = metric_unit_key(metric->declared->unit);
    AUTO_FREE char *capital = heap_format("%c%s", toupper(*unit), unit + 1);
    struct table_column *columns =
        arena_copy(arena, table->columns, table->column_count * sizeof(*columns));
    for (struct table_column *column = columns; column < columns + table->column_count; column++) {
        column->key = replace_end(arena, column->key, "seconds", unit);
        column->title = replace_end(arena, column->title, "time", unit);
        column->title = replace_end(arena, column->title, "Time", capital);
    }
    return columns;
}

void report_add_cost(const struct report *report, struct table *table, struct cost cost)
{
    table_add_share(table, cost.weight, report->query->profile.total.weight);
    report_add_amount(table, report->query->profile.metric, cost.weight);
    table_add_count(table, cost.samples);
}

char *report_describe_samples(const struct profile *profile)
{
    uint64_t recorded = profile->metric->total.samples;
    if (profile->total.samples == recorded)
        return heap_format("%s sample%s", number_count(recorded).text, recorded == 1 ? "" : "s");
    return heap_format(PHRASE_SOME_SAMPLES, number_count(profile->total.samples).text,
                       number_count(recorded).text);
}

char *report_describe_calls(const struct call_counts *counts)
{
    struct buffer text = {0};
    buffer_format(&text, "%s call%s of %s function%s", number_count(counts->total).text,
                  counts->total == 1 ? "" : "s", number_count(counts->function_count).text,
                  counts->function_count == 1 ? "" : "s");
    if (counts->first_time >= 100 * MILLISECOND)
        buffer_format(&text, ", counted from %s on", number_seconds(counts->first_time).text);
    if (counts->estimated_count)
        buffer_format(&text, "; an estimate for %s", number_count(counts->estimated_count).text);
    if (counts->lower_bound_count)
        buffer_format(&text, "; a lower bound for %s",
                      number_count(counts->lower_bound_count).text);
    return buffer_string(&text);
}

void report_note_limit(const struct report *report, size_t shown, size_t available,
                       const char *things)
{
    if (available > shown)
        buffer_format(report->text, "\nShowing %s of %s %s; --limit 0 shows all.\n",
                      number_count(shown).text, number_count(available).text, things);
}

static void finish_text(const struct report *report, const struct table *table, size_t available,
                        const char *things)
{
    const struct profile *profile = &report->query->profile;
    if (profile->metric && !cost_is_zero(profile->total)) {
        AUTO_FREE char *samples = report_describe_samples(profile);
        AUTO_FREE char *amount = report_describe_amount(profile->metric, profile->total.weight);
        buffer_format(report->text, "%s, ", samples);
        text_append_visible(report->text, amount);
        buffer_append_text(report->text, "\n\n");
    }
    table_append_text(table, report->text);
    report_note_limit(report, report->limit, available, things);
}

/* An event's name comes from the recording, and so is no part of a key. */
static void write_total(struct json *json, const struct profile *profile)
{
    const struct metric *metric = profile->metric;
    const char *unit = metric_unit_key(metric->declared->unit);
    AUTO_FREE char *key =
        metric_is_event(metric) ? heap_string(unit) : heap_format("%s_%s", metric->name, unit);
    json_integer(json, "samples", profile->total.samples);
    if (metric_is_event(metric))
        json_string(json, "event", metric->name);
    json_literal(
        json, key,
        (metric_is_time(metric) ? number_exact_seconds : number_integer)(profile->total.weight)
            .text);
}

struct json report_begin_json(const struct report *report)
{
    struct json json = {.text = report->text};
    json_open(&json, NULL, '{');
    json_string(&json, "view", report->name);
    json_string(&json, "damage", report->query->table.recording.damage);
    return json;
}

static void finish_json(const struct report *report, const struct table *table, size_t available)
{
    const struct profile *profile = &report->query->profile;
    struct json json = report_begin_json(report);
    if (profile->metric)
        write_total(&json, profile);
    json_integer(&json, "omitted", available - MIN(available, report->limit));
    table_append_json(table, "rows", &json);
    json_close(&json, '}');
}

void report_finish(const struct report *report, const struct table *table, size_t available,
                   const char *things)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct table converted = *table;
    if (report->query->profile.metric)
        converted.columns = report_columns_for(report->query->profile.metric, table, &arena);
    table = &converted;
    if (report->format == TABLE_TEXT)
        finish_text(report, table, available, things);
    else if (report->format == TABLE_CSV)
        table_append_csv(table, report->text);
    else
        finish_json(report, table, available);
}
