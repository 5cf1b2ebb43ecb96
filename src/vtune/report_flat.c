/* The reports hotspots and hw-events: a row for each function, or whatever -group-by names. */
#include <string.h>

#include "base/intern.h"
#include "vtune/reports.h"

struct layout {
    enum trait traits[TRAIT_COUNT]; /* the keys, and then the details */
    size_t count;
    size_t key_count;
};

static void add_traits(struct layout *layout, const enum trait *traits)
{
    for (; *traits; traits++) {
        bool is_new = true;
        for (size_t index = 0; index < layout->count; index++)
            is_new &= strcmp(trait_title(layout->traits[index]), trait_title(*traits)) != 0;
        if (is_new)
            layout->traits[layout->count++] = *traits;
    }
}

static struct layout lay_out(const struct report *report, struct sheet *sheet)
{
    struct layout layout = {0};
    array_each (grouping, &report->groupings)
        add_traits(&layout, (*grouping)->keys);
    layout.key_count = layout.count;
    array_each (grouping, &report->groupings)
        add_traits(&layout, (*grouping)->details);
    for (size_t index = 0; index < layout.key_count; index++)
        trait_add_column(sheet, layout.traits[index])->is_key = true;
    array_each (measure, &report->dataset->measures)
        report_add_measure(report, sheet, measure, "", false);
    for (size_t index = layout.key_count; index < layout.count; index++)
        trait_add_column(sheet, layout.traits[index]);
    return layout;
}

static void add_row(const struct dataset *dataset, const struct fact *fact,
                    const struct layout *layout, struct sheet *sheet, struct buffer *scratch)
{
    struct sheet_cell *cells = sheet_add_row(sheet, false);
    for (size_t index = 0; index < layout->count; index++) {
        struct sheet_cell cell = trait_of(dataset, fact, layout->traits[index], scratch);
        cell.text = sheet_format(sheet, "%s", cell.text);
        cells[index < layout->key_count ? index : index + dataset->measures.count] = cell;
    }
}

size_t report_group(const struct report *report, size_t by_measure, struct sheet *sheet)
{
    const struct dataset *dataset = report->dataset;
    struct layout layout = lay_out(report, sheet);
    CLEANUP(intern_deinit) struct intern_table groups = {0};
    CLEANUP(buffer_deinit) struct buffer identity = {0};
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    array_each (fact, &dataset->facts) {
        identity.size = 0;
        for (size_t index = 0; index < layout.count; index++) {
            const char *text = trait_of(dataset, fact, layout.traits[index], &scratch).text;
            buffer_append(&identity, text, strlen(text) + 1);
        }
        size_t row = intern_bytes(&groups, identity.bytes, identity.size) - 1;
        while (row >= sheet->rows.count)
            add_row(dataset, fact, &layout, sheet, &scratch);
        sheet->rows.items[row].cells[layout.key_count + fact->measure].number += fact->amount;
    }
    for (size_t index = 0; index < dataset->measures.count; index++) {
        size_t column = layout.key_count + index;
        array_each (row, &sheet->rows)
            row->cells[column].number =
                report_number(&sheet->columns.items[column], &dataset->measures.items[index],
                              row->cells[column].number);
    }
    report_sort_by(sheet, layout.key_count + by_measure);
    return layout.key_count;
}

/* Keeps the rows up to the one with which they reach the threshold. */
static void cut_at_threshold(struct sheet *sheet, size_t column, double percent)
{
    double total = 0;
    array_each (row, &sheet->rows)
        total += row->cells[column].number;
    size_t count = 0;
    for (double sum = 0; count < sheet->rows.count && sum < total * percent / 100; count++)
        sum += sheet->rows.items[count].cells[column].number;
    sheet->rows.count = count;
}

struct error *report_flat(const struct report *report)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    size_t measure = report_group(report, 0, &sheet);
    if (report->threshold > 0) {
        TRY(report_sorted_measure(report, &sheet, &measure));
        report_sort_by(&sheet, measure);
        cut_at_threshold(&sheet, measure, report->threshold);
    }
    TRY(report_sort(report, &sheet));
    sheet.rows.count = MIN(sheet.rows.count, report->limit);
    return report_finish(report, &sheet);
}
