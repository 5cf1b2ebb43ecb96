/* The columns of a report: those of measures, and the flags that choose and sort by them. */
#include <string.h>

#include "base/glob.h"
#include "base/text.h"
#include "os/os.h"
#include "vtune/reports.h"

#define SELF ":Self"

struct sort_key {
    size_t column;
    enum sheet_kind kind;
    bool descends;
};

typedef ARRAY(struct sort_key) sort_keys;

struct sorted_row {
    struct sheet_row row;
    const sort_keys *keys;
    size_t place;
};

void report_add_measure(const struct report *report, struct sheet *sheet,
                        const struct measure *measure, const char *suffix, bool as_share)
{
    enum sheet_kind kind = measure->is_time ? SHEET_SECONDS : SHEET_COUNT;
    as_share = report->units == REPORT_USUAL ? as_share : report->units == REPORT_PERCENT;
    sheet_add_column(sheet, as_share ? SHEET_PERCENT : kind, "%s%s", measure->title, suffix);
}

double report_number(const struct sheet_column *column, const struct measure *measure,
                     double amount)
{
    if (column->kind == SHEET_PERCENT)
        return amount > 0 ? 100 * amount / measure->total : 0;
    return measure->is_time ? amount / SECOND : amount;
}

bool report_asks_about(const struct vtune_line *line, enum vtune_id id)
{
    const struct option_use *option = vtune_line_find(line, id);
    return option && strcmp(option->value, "?") == 0;
}

/* A measure in a flat report also goes by its title with SELF after it. */
static bool has_title(const struct sheet_column *column, const char *pattern)
{
    AUTO_FREE char *longer = heap_format("%s" SELF, column->title);
    bool is_own = column->kind >= SHEET_SECONDS && !strstr(column->title, ":Total");
    return glob_matches(pattern, column->title, true) ||
           (is_own && glob_matches(pattern, longer, true));
}

static struct error *no_such_column(const struct sheet *sheet, const char *flag, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    array_each (column, &sheet->columns)
        buffer_format(&list, "%s%s", list.size ? ", " : "", column->title);
    return error_add(error_usage("%s %s names no column of this report", flag, name), "it has %s",
                     buffer_string(&list));
}

static int compare_rows(const void *left, const void *right)
{
    const struct sorted_row *one = left;
    const struct sorted_row *other = right;
    array_each (key, one->keys) {
        const struct sheet_cell *first = &one->row.cells[key->column];
        const struct sheet_cell *second = &other->row.cells[key->column];
        int order = key->kind == SHEET_TEXT ? strcmp(first->text, second->text)
                                            : COMPARE(first->number, second->number);
        if (order)
            return key->descends ? -order : order;
    }
    return COMPARE(one->place, other->place);
}

static void sort(struct sheet *sheet, const sort_keys *keys)
{
    AUTO_ARRAY ARRAY(struct sorted_row) rows = {0};
    array_each (row, &sheet->rows)
        array_push(&rows, (struct sorted_row){*row, keys, rows.count});
    array_sort(&rows, compare_rows);
    for (size_t index = 0; index < rows.count; index++)
        sheet->rows.items[index] = rows.items[index].row;
}

void report_sort_by(struct sheet *sheet, size_t column)
{
    AUTO_ARRAY sort_keys keys = {0};
    array_push(&keys, (struct sort_key){column, SHEET_COUNT, true});
    for (size_t index = 0; index < sheet->columns.count; index++) {
        enum sheet_kind kind = sheet->columns.items[index].kind;
        array_push(&keys, (struct sort_key){index, kind, kind >= SHEET_SECONDS});
    }
    sort(sheet, &keys);
}

/* By its whole title, or else by the end of it, as an event's name is. */
static struct error *add_key(const struct sheet *sheet, const struct option_use *option,
                             const char *name, sort_keys *keys)
{
    AUTO_FREE char *ending = heap_format("*:%s", name);
    for (size_t index = 0; index < sheet->columns.count; index++) {
        const struct sheet_column *column = &sheet->columns.items[index];
        if (has_title(column, name) || has_title(column, ending)) {
            array_push(keys, (struct sort_key){index, column->kind, option->id == VTUNE_SORT_DESC});
            return NULL;
        }
    }
    return no_such_column(sheet, option->flag, name);
}

static struct error *read_keys(const struct report *report, const struct sheet *sheet,
                               sort_keys *keys)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    array_each (option, &report->line->options) {
        AUTO_ARRAY vtune_words names = {0};
        if ((option->id == VTUNE_SORT_ASC || option->id == VTUNE_SORT_DESC) &&
            strcmp(option->value, "?") != 0)
            vtune_split(option->value, &arena, &names);
        array_each (name, &names)
            TRY(add_key(sheet, option, *name, keys));
    }
    return NULL;
}

struct error *report_sort(const struct report *report, struct sheet *sheet)
{
    AUTO_ARRAY sort_keys keys = {0};
    TRY(read_keys(report, sheet, &keys));
    sort(sheet, &keys);
    return NULL;
}

struct error *report_sorted_measure(const struct report *report, const struct sheet *sheet,
                                    size_t *column)
{
    AUTO_ARRAY sort_keys keys = {0};
    TRY(read_keys(report, sheet, &keys));
    if (keys.count && keys.items[0].kind >= SHEET_SECONDS)
        *column = keys.items[0].column;
    return NULL;
}

static struct error *choose_columns(const struct vtune_line *line, struct sheet *sheet)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_ARRAY vtune_words names = {0};
    array_each (option, &line->options)
        vtune_split(option->id == VTUNE_COLUMN ? option->value : "", &arena, &names);
    array_each (column, &sheet->columns)
        column->is_hidden = names.count && !column->is_key;
    array_each (name, &names) {
        AUTO_FREE char *pattern = heap_format("*%s*", *name);
        bool is_found = false;
        array_each (column, &sheet->columns) {
            is_found |= has_title(column, pattern);
            column->is_hidden &= !has_title(column, pattern);
        }
        if (!is_found)
            return no_such_column(sheet, "-column", *name);
    }
    return NULL;
}

struct error *report_finish(const struct report *report, struct sheet *sheet)
{
    const struct vtune_line *line = report->line;
    if (report_asks_about(line, VTUNE_COLUMN) || report_asks_about(line, VTUNE_SORT_ASC) ||
        report_asks_about(line, VTUNE_SORT_DESC)) {
        array_each (column, &sheet->columns) {
            text_append_visible(report->text, column->title);
            buffer_append_byte(report->text, '\n');
        }
        return NULL;
    }
    TRY(choose_columns(line, sheet));
    sheet_append(sheet, report->delimiter, "", report->text);
    return NULL;
}
