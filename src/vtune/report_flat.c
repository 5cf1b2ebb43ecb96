/* The reports hotspots and hw-events: a row for each function, or whatever -group-by names. */
#include <string.h>

#include "base/intern.h"
#include "vtune/reports.h"

struct layout {
    enum field fields[FIELD_COUNT]; /* the keys, and then the details */
    size_t count;
    size_t key_count;
};

static void add_fields(struct layout *layout, const enum field *fields)
{
    for (; *fields; fields++) {
        bool is_new = true;
        for (size_t index = 0; index < layout->count; index++)
            is_new &= strcmp(field_title(layout->fields[index]), field_title(*fields)) != 0;
        if (is_new)
            layout->fields[layout->count++] = *fields;
    }
}

static struct layout lay_out(const struct vtune_request *request, struct columns *columns)
{
    struct layout layout = {0};
    array_each (grouping, &request->groupings)
        add_fields(&layout, (*grouping)->keys);
    layout.key_count = layout.count;
    array_each (grouping, &request->groupings)
        add_fields(&layout, (*grouping)->details);
    for (size_t index = 0; index < layout.key_count; index++)
        columns_add(columns, COLUMN_KEY, "%s", field_title(layout.fields[index]));
    array_each (measure, &request->dataset->measures)
        columns_add(columns, vtune_measure_kind(request, measure, false), "%s", measure->title);
    for (size_t index = layout.key_count; index < layout.count; index++)
        columns_add(columns, COLUMN_TEXT, "%s", field_title(layout.fields[index]));
    return layout;
}

/* `amounts` has one for each measure. */
static void add_row(const struct dataset *dataset, const struct measurement *first,
                    const double *amounts, const struct layout *layout, struct columns *columns)
{
    for (size_t index = 0; index < layout->key_count; index++)
        field_add_cell(&columns->table, dataset, first, layout->fields[index]);
    for (size_t index = 0; index < dataset->measures.count; index++)
        columns_add_number(columns,
                           vtune_measure_number(columns->kinds.items[layout->key_count + index],
                                                &dataset->measures.items[index], amounts[index]));
    for (size_t index = layout->key_count; index < layout->count; index++)
        field_add_cell(&columns->table, dataset, first, layout->fields[index]);
}

size_t vtune_report_groups(const struct vtune_request *request, size_t by_measure,
                           struct columns *columns)
{
    const struct dataset *dataset = request->dataset;
    struct layout layout = lay_out(request, columns);
    size_t width = dataset->measures.count;
    CLEANUP(intern_deinit) struct intern_table identities = {0};
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    AUTO_ARRAY ARRAY(const struct measurement *) firsts = {0};
    AUTO_ARRAY ARRAY(double) amounts = {0};
    array_each (measurement, &dataset->measurements) {
        identity.size = 0;
        for (size_t index = 0; index < layout.count; index++) {
            const char *text = field_of(dataset, measurement, layout.fields[index], &scratch).text;
            buffer_append(&identity, text, strlen(text) + 1);
        }
        size_t row = intern_bytes(&identities, identity.bytes, identity.size) - 1;
        if (row >= firsts.count)
            array_push(&firsts, measurement);
        while (amounts.count <= row * width + width)
            array_push(&amounts, 0);
        amounts.items[row * width + measurement->measure] += measurement->amount;
    }
    for (size_t row = 0; row < firsts.count; row++)
        add_row(dataset, firsts.items[row], &amounts.items[row * width], &layout, columns);
    columns_sort_by(columns, layout.key_count + by_measure);
    return layout.key_count;
}

/* Keeps the rows up to the one with which they reach the threshold. */
static void cut_at_threshold(struct table *table, size_t column, double percent)
{
    double total = 0;
    for (size_t row = 0; row < table_row_count(table); row++)
        total += table_number_at(table, row, column);
    size_t count = 0;
    for (double sum = 0; count < table_row_count(table) && sum < total * percent / 100; count++)
        sum += table_number_at(table, count, column);
    table_keep_rows(table, count);
}

struct error *vtune_report_flat(const struct vtune_request *request)
{
    CLEANUP(columns_deinit) struct columns columns = columns_create(request->delimiter);
    size_t measure = vtune_report_groups(request, 0, &columns);
    if (request->threshold > 0) {
        TRY(columns_sorted_quantity(&columns, request->line, &measure));
        columns_sort_by(&columns, measure);
        cut_at_threshold(&columns.table, measure, request->threshold);
    }
    TRY(columns_sort(&columns, request->line));
    table_keep_rows(&columns.table, request->limit);
    return columns_finish(&columns, request->line, request->text);
}
