
#include "report/diff/diff_report.h"

#include <math.h>

#include "report/number.h"
#include "report/report.h"

enum {
    WHOLE_COLUMNS = 4, /* the first ones, which also describe the whole */
};

/* Text has signs and units, and so columns of its own. */
static const struct table_column columns[] = {
    {"verdict", NULL, false},          {"change_percent", NULL, false},
    {"noise_percent", NULL, false},    {"growth_percent", NULL, false},
    {NULL, " Change", false},          {NULL, "  Noise", false},
    {NULL, " Growth", false},          {"before_percent", "Before", false},
    {"before_seconds", NULL, false},   {"before_samples", NULL, false},
    {"after_percent", "After", false}, {"after_seconds", NULL, false},
    {"after_samples", NULL, false},    {"scope", "Time", false},
    {NULL, "Verdict", false},          {"module", "Module", true},
    {"function", "Function", true},    {"caller", "Mostly from", true},
};

static const struct metric *metric_of(const struct diff_report *report)
{
    return report->comparison->queries[DIFF_BEFORE]->profile.metric;
}

static void add_percent_text(struct table *table, double percent, bool has_sign)
{
    int decimals = fabs(percent) < 99.95;
    AUTO_FREE char *text = !isfinite(percent) ? heap_format("%7s", "-")
                           : has_sign         ? heap_format("%+6.*f%%", decimals, percent)
                                              : heap_format("%6.*f%%", decimals, percent);
    table_add_text(table, text);
}

static void add_figures(struct table *table, const struct diff *diff, const struct diff_row *row)
{
    table_add_text(table, diff_verdict_key(row->verdict));
    table_add_ratio(table, diff_percent(diff, row->measure.change), 1);
    table_add_ratio(table, diff_percent(diff, row->measure.noise), 1);
    if (row->cost[DIFF_BEFORE].weight)
        table_add_ratio(table, diff_growth(row), 1);
    else
        table_add_text(table, NULL);
}

static void add_row(struct table *table, const struct diff_report *report,
                    const struct diff_row *row)
{
    const struct diff *diff = &report->comparison->diff;
    add_figures(table, diff, row);
    add_percent_text(table, diff_percent(diff, row->measure.change), true);
    add_percent_text(table, diff_percent(diff, row->measure.noise), false);
    add_percent_text(table, diff_growth(row), true);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        table_add_share(table, row->cost[side].weight, diff->whole.cost[side].weight);
        report_add_amount(table, metric_of(report), row->cost[side].weight);
        table_add_count(table, row->cost[side].samples);
    }
    table_add_text(table, row->subject.scope == DIFF_SELF ? "self" : "total");
    table_add_text(table, diff_verdict_key(row->verdict));
    table_add_text(table, row->function->module->name);
    table_add_text(table, row->function->name);
    table_add_text(table, row->caller ? row->caller->name : NULL);
}

size_t diff_report_available(const struct diff_report *report)
{
    return report->lists_all ? report->comparison->diff.rows.count
                             : report->comparison->diff.change_count;
}

struct table diff_report_table(const struct diff_report *report)
{
    struct table table = {.columns = columns,
                          .column_count = COUNT_OF(columns),
                          .width = report->width,
                          .hides_empty = true};
    /* No title names a unit, so text keeps them all. */
    struct table_column *converted =
        arena_copy(&table.storage, report_columns_for(metric_of(report), &table, &table.storage),
                   sizeof(columns));
    for (size_t index = 0; index < COUNT_OF(columns); index++)
        converted[index].title = columns[index].title;
    table.columns = converted;
    for (size_t index = 0; index < diff_report_available(report) && index < report->limit; index++)
        add_row(&table, report, &report->comparison->diff.rows.items[index]);
    return table;
}

/* What has no bound is null. */
static void append_number(struct json *json, const char *key, double value)
{
    AUTO_FREE char *text = heap_format("%.6f", value);
    json_literal(json, key, isfinite(value) ? text : "null");
}

static void append_side(const struct comparison *comparison, enum diff_side side, struct json *json)
{
    const struct query *own = comparison->queries[side];
    const struct recording *recording = &own->table.recording;
    struct cost cost = comparison->diff.whole.cost[side];
    json_open(json, comparison_side_name(side), '{');
    json_string(json, "path", own->path);
    json_string(json, "target", recording->header.target);
    json_string(json, "start_time", number_iso_date(recording->header.wall_time).text);
    json_literal(json, "duration_seconds",
                 number_exact_seconds(comparison->queries[side]->bins.length).text);
    json_integer(json, "samples", cost.samples);
    const struct metric *metric = own->profile.metric;
    json_literal(
        json, metric_unit_key(metric->declared->unit),
        (metric_is_time(metric) ? number_exact_seconds : number_integer)(cost.weight).text);
    json_string(json, "damage", recording->damage);
    json_open(json, "caveats", '[');
    array_each (caveat, &comparison->caveats[side]) {
        json_open_row(json, NULL);
        json_string(json, "kind", caveat->kind);
        json_string(json, "text", caveat->text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void append_whole(const struct diff *diff, struct json *json)
{
    CLEANUP(table_deinit)
    struct table table = {.columns = columns, .column_count = WHOLE_COLUMNS};
    add_figures(&table, diff, &diff->whole);
    json_open_row(json, "whole");
    table_append_json_cells(&table, 0, json);
    json_close(json, '}');
}

static void append_moves(const struct diff *diff, struct json *json)
{
    json_open(json, "moved", '[');
    for (size_t number = 0; number < diff->match.functions.count; number++) {
        uint32_t new_number = diff->new_numbers[number];
        if (new_number == number)
            continue;
        json_open_row(json, NULL);
        json_string(json, "module", diff->match.functions.items[number].module->name);
        json_string(json, "function", diff->match.functions.items[number].name);
        json_string(json, "renamed_to",
                    new_number == DIFF_IN_CALLER ? NULL
                                                 : diff->match.functions.items[new_number].name);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void append_warnings(const struct comparison *comparison, struct json *json)
{
    json_open(json, "warnings", '[');
    array_each (warning, &comparison->warnings)
        json_string(json, NULL, *warning);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        array_each (caveat, &comparison->caveats[side]) {
            AUTO_FREE char *warning = comparison_describe_caveat(comparison, side, caveat);
            json_string(json, NULL, warning);
        }
    }
    json_close(json, ']');
}

static void append_unclear(const struct diff *diff, struct json *json)
{
    const struct diff_row *row = &diff->most_unclear;
    if (row->verdict != DIFF_UNCLEAR) {
        json_string(json, "unclear", NULL);
        return;
    }
    json_open_row(json, "unclear");
    json_string(json, "function", row->subject.function ? row->function->name : NULL);
    append_number(json, "change_percent", diff_percent(diff, row->measure.change));
    append_number(json, "noise_percent", diff_percent(diff, row->measure.noise));
    json_close(json, '}');
}

static const char *outcome_of(const struct diff *diff)
{
    if (diff->change_count || diff_is_change(diff->whole.verdict))
        return "changed";
    return diff->most_unclear.verdict == DIFF_UNCLEAR || diff_lacks_reference(diff) ? "unclear"
                                                                                    : "same";
}

void diff_report_append_json(const struct diff_report *report, struct json *json)
{
    const struct diff *diff = &report->comparison->diff;

    json_string(json, "kind", "diff");
    json_string(json, "metric", metric_of(report)->name);
    json_string(json, "compare", diff_report_bases[diff->test.reference.basis]);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        append_side(report->comparison, side, json);
    append_number(json, "scale", diff->test.reference.scale);
    append_number(json, "drift_percent", 100 * diff->test.reference.drift);
    json_string(json, "outcome", outcome_of(diff));
    append_whole(diff, json);
    append_unclear(diff, json);
    json_open_row(json, "sensitivity");
    json_string(json, "function", diff->hottest ? diff->hottest->function->name : NULL);
    append_number(json, "growth_percent", diff->hottest ? 100 * diff->sensitivity : INFINITY);
    json_close(json, '}');
    append_number(json, "fail_above", report->has_gate ? report->gate : INFINITY);
    json_boolean(json, "failed", report->has_gate && diff_excess(diff, report->gate));
    append_warnings(report->comparison, json);
    append_moves(diff, json);
    json_integer(json, "changes", diff->change_count);
    size_t available = diff_report_available(report);
    json_integer(json, "omitted", available - MIN(available, report->limit));
    CLEANUP(table_deinit) struct table table = diff_report_table(report);
    table_append_json(&table, "rows", json);
}
