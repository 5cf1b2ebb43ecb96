/* The time that exceptions take, by the user's function, and how many were thrown. */
#include "analysis/exceptions/exceptions.h"
#include "report/number.h"
#include "report/require.h"
#include "report/view.h"

enum {
    MAX_TYPES_IN_TEXT = 10,
};

static const struct table_column columns[] = {
    REPORT_COST_COLUMNS("", "Share", "CPU time", NULL),
    {"wait_seconds", "Lock waits", false},
    {"step", "Step", false},
    {"module", NULL, false},
    {"function", "Function", true},
    {"call", "In its call of", true},
    {"sampled_type", "Sampled type", true},
    {"handler", "Handled in", true},
};

static const struct table_column type_columns[] = {
    {"count", "Count", false},
    {"type", "Type", true},
};

static const char *name_of(const struct catalog *catalog, struct exception_choice choice)
{
    return choice.function ? catalog->functions.items[choice.function].name : NULL;
}

static void add_row(const struct report *report, struct table *table,
                    const struct exceptions *exceptions, const struct exception_row *row)
{
    static const char *const steps[THROW_STEP_COUNT] = {"throw", "unwind", "catch"};
    const struct catalog *catalog = &report->query->profile.catalog;
    const struct function *function = &catalog->functions.items[row->function];
    AUTO_FREE char *type = exception_row_type(row, catalog);
    report_add_cost(report, table, row->cost);
    if (report->format == TABLE_TEXT ? exceptions->waited : report->query->waits.items != NULL)
        table_add_seconds(table, row->waited);
    else
        table_add_text(table, NULL);
    table_add_text(table, steps[exception_row_step(row)]);
    table_add_text(table, function->module->name);
    table_add_text(table, function->name);
    table_add_text(table, name_of(catalog, row->call));
    table_add_text(table, type);
    table_add_text(table, name_of(catalog, row->handler));
}

static struct table type_table(const struct report *report, const struct exceptions *exceptions,
                               size_t limit)
{
    struct table table = REPORT_TABLE(report, type_columns);
    for (size_t index = 0; index < MIN(exceptions->types.count, limit); index++) {
        table_add_count(&table, exceptions->types.items[index].count);
        table_add_text(&table, exceptions->types.items[index].name);
    }
    return table;
}

static bool has_runtime(const struct catalog *catalog)
{
    array_each (module, &catalog->modules) {
        if (module->runtime)
            return true;
    }
    return false;
}

static void write_time(const struct report *report, const struct exceptions *exceptions)
{
    uint64_t total = report->query->profile.total.weight;
    if (!total && !exceptions->rows.count) {
        buffer_append_text(report->text,
                           "There are no CPU samples, so the time of exceptions is not known.\n");
        return;
    }
    if (!exceptions->rows.count) {
        buffer_append_text(report->text, "No sample is in code that throws, unwinds or catches.\n");
        if (!has_runtime(&report->query->profile.catalog))
            buffer_append_text(
                report->text,
                "A C++ program that is both static and stripped has no names to show that by.\n");
        return;
    }
    buffer_format(report->text, "Exceptions take %s of the CPU time: %s of %s.",
                  number_share(exceptions->cost.weight, total).text,
                  number_seconds(exceptions->cost.weight).text, number_seconds(total).text);
    if (exceptions->waited)
        buffer_format(report->text, " They wait %s for locks.",
                      number_seconds(exceptions->waited).text);
    buffer_append_byte(report->text, '\n');
}

static void write_count(const struct report *report, const struct exceptions *exceptions)
{
    const struct query *query = report->query;
    if (exceptions->count)
        buffer_format(report->text, ".NET counted %s%s%s.\n", number_count(exceptions->count).text,
                      exceptions->types.count ? "" : ", without their types",
                      exceptions->is_all_counted ? "" : "; the other processes have no count");
    else if (exceptions->rows.count)
        buffer_append_text(report->text, query->table.metrics[METRIC_EXCEPTIONS].is_present
                                             ? "Their number is not known under this filter.\n"
                                             : "Their number is not known.\n");
}

static void write_text(const struct report *report, const struct table *table,
                       const struct exceptions *exceptions)
{
    write_time(report, exceptions);
    write_count(report, exceptions);
    if (exceptions->rows.count) {
        buffer_append_byte(report->text, '\n');
        table_append_text(table, report->text);
        report_note_limit(report, report->limit, exceptions->rows.count, "functions");
    }
    if (!exceptions->types.count)
        return;
    size_t limit = report->is_brief ? MAX_TYPES_IN_TEXT : report->limit;
    CLEANUP(table_deinit) struct table types = type_table(report, exceptions, limit);
    buffer_append_byte(report->text, '\n');
    table_append_text(&types, report->text);
    report_note_limit(report, limit, exceptions->types.count, "types");
}

static void write_json(const struct report *report, const struct table *table,
                       const struct exceptions *exceptions)
{
    const struct query *query = report->query;
    struct json json = report_begin_json(report);
    json_integer(&json, "samples", query->profile.total.samples);
    json_literal(&json, "cpu_seconds", number_exact_seconds(query->profile.total.weight).text);
    json_literal(&json, "exception_seconds", number_exact_seconds(exceptions->cost.weight).text);
    json_literal(&json, "wait_seconds",
                 query->waits.items ? number_exact_seconds(exceptions->waited).text : "null");
    json_literal(&json, "count",
                 exceptions->count ? number_integer(exceptions->count).text : "null");
    CLEANUP(table_deinit) struct table types = type_table(report, exceptions, SIZE_MAX);
    table_append_json(&types, "types", &json);
    json_integer(&json, "omitted", exceptions->rows.count - table_row_count(table));
    table_append_json(table, "rows", &json);
    json_close(&json, '}');
}

static struct error *show(const struct report *report)
{
    const struct query *query = report->query;
    CLEANUP(exceptions_deinit) struct exceptions exceptions;
    exceptions_init(&exceptions, &query->profile, query->waits.items ? &query->waits : NULL, NULL);
    CLEANUP(table_deinit) struct table table = REPORT_TABLE(report, columns);
    table.hides_empty = true;
    for (size_t index = 0; index < MIN(exceptions.rows.count, report->limit); index++)
        add_row(report, &table, &exceptions, &exceptions.rows.items[index]);
    if (report->format == TABLE_TEXT)
        write_text(report, &table, &exceptions);
    else if (report->format == TABLE_CSV)
        table_append_csv(&table, report->text);
    else
        write_json(report, &table, &exceptions);
    return NULL;
}

static struct error *require(const struct sample_table *table)
{
    return table->metrics[METRIC_EXCEPTIONS].is_present || holds_only_reports(table)
               ? NULL
               : require_any_samples(table);
}

const struct view view_exceptions = {
    .name = "exceptions",
    .help = "the time of throwing, by function",
    .text_limit = 20,
    .needs = {.other_metrics = true,
              .runtime_reports = true,
              .require = require,
              .waits = true,
              .skips_tree = true},
    .show = show,
};
