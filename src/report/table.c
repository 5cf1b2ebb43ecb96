#include "report/table.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "report/number.h"

#define ELLIPSIS "..."

enum {
    GAP = 2,
    MIN_SHRUNK_WIDTH = 20,
};

enum cell_kind {
    CELL_MISSING,
    CELL_BOOLEAN,
    CELL_TEXT,
    CELL_LABEL,
    /* The rest are aligned to the right. */
    CELL_QUANTITY,
    CELL_INTEGER,
    CELL_COUNT,
    CELL_SECONDS,
    CELL_DURATION,
    CELL_SHARE,
    CELL_RATIO,
};

struct table_cell {
    uint8_t kind;
    bool follows_gap; /* of a row's first cell */
    uint32_t indent;
    union {
        uint64_t value;
        double number; /* of a label or a quantity */
    };
    union {
        uint64_t whole;
        double ratio; /* whose decimals are the value */
        const char *text;
    };
};

struct column_layout {
    size_t width;
    bool numeric;
    bool is_shown;
};

void table_add_text(struct table *table, const char *text)
{
    struct table_cell cell = {.kind = text ? CELL_TEXT : CELL_MISSING};
    if (text)
        cell.text = arena_copy(&table->storage, text, strlen(text));
    array_push(&table->cells, cell);
}

void table_add_integer(struct table *table, uint64_t value)
{
    array_push(&table->cells, (struct table_cell){.kind = CELL_INTEGER, .value = value});
}

void table_add_count(struct table *table, uint64_t value)
{
    array_push(&table->cells, (struct table_cell){.kind = CELL_COUNT, .value = value});
}

void table_add_seconds(struct table *table, uint64_t nanoseconds)
{
    array_push(&table->cells, (struct table_cell){.kind = CELL_SECONDS, .value = nanoseconds});
}

void table_add_duration(struct table *table, uint64_t nanoseconds)
{
    array_push(&table->cells, (struct table_cell){.kind = CELL_DURATION, .value = nanoseconds});
}

void table_add_share(struct table *table, uint64_t part, uint64_t whole)
{
    array_push(&table->cells,
               (struct table_cell){.kind = CELL_SHARE, .value = part, .whole = whole});
}

void table_add_ratio(struct table *table, double value, int decimals)
{
    array_push(&table->cells, (struct table_cell){
                                  .kind = CELL_RATIO, .value = (uint64_t)decimals, .ratio = value});
}

void table_add_boolean(struct table *table, bool value)
{
    array_push(&table->cells, (struct table_cell){.kind = CELL_BOOLEAN, .value = value});
}

void table_add_note(struct table *table, const char *text)
{
    for (size_t column = 1; column < table->column_count; column++)
        table_add_text(table, "");
    table_add_text(table, text);
}

static void add_spelled(struct table *table, enum cell_kind kind, const char *text, double number)
{
    array_push(&table->cells,
               (struct table_cell){.kind = kind,
                                   .number = number,
                                   .text = arena_copy(&table->storage, text, strlen(text))});
}

void table_add_quantity(struct table *table, const char *text, double number)
{
    add_spelled(table, CELL_QUANTITY, text, number);
}

void table_add_label(struct table *table, const char *text, double number)
{
    add_spelled(table, CELL_LABEL, text, number);
}

void table_indent_cell(struct table *table, uint32_t spaces)
{
    table->cells.items[table->cells.count - 1].indent = spaces;
}

static struct table_cell *row_at(const struct table *table, size_t row)
{
    return &table->cells.items[row * table->column_count];
}

void table_separate_row(struct table *table)
{
    row_at(table, (table->cells.count - 1) / table->column_count)->follows_gap = true;
}

size_t table_row_count(const struct table *table)
{
    return table->cells.count / table->column_count;
}

void table_keep_rows(struct table *table, size_t count)
{
    table->cells.count = MIN(table_row_count(table), count) * table->column_count;
}

const char *table_text_at(const struct table *table, size_t row, size_t column)
{
    return row_at(table, row)[column].text;
}

double table_number_at(const struct table *table, size_t row, size_t column)
{
    return row_at(table, row)[column].number;
}

struct sorted_row {
    const struct table_cell *cells;
    const table_sort_keys *keys;
};

static int compare_rows(const void *left, const void *right)
{
    const struct sorted_row *one = left;
    const struct sorted_row *other = right;
    array_each (key, one->keys) {
        const struct table_cell *first = &one->cells[key->column];
        const struct table_cell *second = &other->cells[key->column];
        int order = first->kind == CELL_TEXT ? strcmp(first->text, second->text)
                                             : COMPARE(first->number, second->number);
        if (order)
            return key->descends ? -order : order;
    }
    return COMPARE(one->cells, other->cells);
}

void table_sort(struct table *table, const table_sort_keys *keys)
{
    if (!keys->count || !table->cells.count)
        return;
    AUTO_ARRAY ARRAY(struct sorted_row) rows = {0};
    for (size_t row = 0; row < table_row_count(table); row++)
        array_push(&rows, (struct sorted_row){row_at(table, row), keys});
    array_sort(&rows, compare_rows);
    AUTO_FREE struct table_cell *unsorted = table->cells.items;
    table->cells.items = heap_allocate(table->cells.count, sizeof(*unsorted));
    table->cells.capacity = table->cells.count;
    for (size_t row = 0; row < rows.count; row++)
        memcpy(row_at(table, row), rows.items[row].cells, table->column_count * sizeof(*unsorted));
}

static bool has_text(const struct table_cell *cell)
{
    return cell->kind >= CELL_TEXT && cell->kind <= CELL_QUANTITY;
}

static void append_run(struct buffer *text, char byte, size_t count)
{
    if (count)
        memset(buffer_extend(text, count), byte, count);
}

/* Any cell that has no text. */
static struct number spell(const struct table_cell *cell, enum table_format format)
{
    static const struct number missing[] = {{"-"}, {""}, {"null"}};
    static const struct number booleans[2][2] = {{{"false"}, {"true"}}, {{"no"}, {"yes"}}};
    bool rounded = format == TABLE_TEXT;
    switch (cell->kind) {
    case CELL_BOOLEAN:
        return booleans[rounded][cell->value];
    case CELL_INTEGER:
        return number_integer(cell->value);
    case CELL_COUNT:
        return (rounded ? number_count : number_integer)(cell->value);
    case CELL_SECONDS:
        return (rounded ? number_seconds : number_exact_seconds)(cell->value);
    case CELL_DURATION:
        return (rounded ? number_duration : number_exact_seconds)(cell->value);
    case CELL_SHARE:
        return (rounded ? number_share : number_percent)(cell->value, cell->whole);
    case CELL_RATIO:
        return number_ratio(cell->ratio, rounded ? (int)cell->value : 4);
    default:
        return missing[format];
    }
}

/* Row 0 is the heading. The result lives in `scratch`. */
static const char *visible_cell(const struct table *table, size_t row, size_t column,
                                struct buffer *scratch)
{
    scratch->size = 0;
    if (row == 0) {
        text_append_visible(scratch, table->columns[column].title);
        return buffer_string(scratch);
    }
    const struct table_cell *cell = &table->cells.items[(row - 1) * table->column_count + column];
    append_run(scratch, ' ', cell->indent);
    text_append_visible(scratch, has_text(cell) ? cell->text : spell(cell, TABLE_TEXT).text);
    return buffer_string(scratch);
}

/* Takes the excess from whichever column that may shrink is the widest. */
static void shrink(const struct table *table, struct column_layout *layout, size_t width)
{
    for (; table->width && width > table->width; width--) {
        struct column_layout *widest = NULL;
        for (size_t column = 0; column < table->column_count; column++) {
            if (table->columns[column].shrinks &&
                layout[column].width > (widest ? widest->width : MIN_SHRUNK_WIDTH))
                widest = &layout[column];
        }
        if (!widest)
            return;
        widest->width--;
    }
}

static bool is_shown(const struct table *table, size_t column)
{
    if (!table->columns[column].title || !table->hides_empty)
        return table->columns[column].title;
    for (size_t index = column; index < table->cells.count; index += table->column_count) {
        const struct table_cell *cell = &table->cells.items[index];
        if (cell->kind != CELL_MISSING && (cell->kind != CELL_TEXT || *cell->text))
            return true;
    }
    return false;
}

static struct column_layout *lay_out(const struct table *table, size_t rows, struct buffer *scratch)
{
    struct column_layout *layout = heap_allocate(table->column_count, sizeof(*layout));
    size_t total = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        layout[column].is_shown = is_shown(table, column);
        if (!layout[column].is_shown)
            continue;
        for (size_t row = 0; row <= rows; row++) {
            size_t width = text_width(visible_cell(table, row, column, scratch));
            layout[column].width = MAX(layout[column].width, width);
        }
        for (size_t index = column; index < table->cells.count; index += table->column_count)
            layout[column].numeric |= table->cells.items[index].kind >= CELL_QUANTITY;
        total += layout[column].width + (total ? GAP : 0);
    }
    shrink(table, layout, total);
    return layout;
}

static void append_aligned(struct buffer *text, const char *cell, struct column_layout layout)
{
    size_t start = text->size;
    size_t width = text_width(cell);
    if (width > layout.width) {
        buffer_append(text, cell, text_fit(cell, layout.width - strlen(ELLIPSIS)));
        buffer_append_text(text, ELLIPSIS);
    } else {
        append_run(text, ' ', layout.numeric ? layout.width - width : 0);
        buffer_append_text(text, cell);
    }
    append_run(text, ' ', layout.width + GAP - text_width(buffer_string(text) + start));
}

static void end_line(struct buffer *text)
{
    while (text->size && text->bytes[text->size - 1] == ' ')
        text->size--;
    buffer_append_byte(text, '\n');
}

static void append_rule(const struct table *table, const struct column_layout *layout,
                        struct buffer *text)
{
    for (size_t column = 0; column < table->column_count; column++) {
        append_run(text, '-', layout[column].width);
        append_run(text, ' ', layout[column].is_shown ? GAP : 0);
    }
    end_line(text);
}

void table_append_text(const struct table *table, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    size_t rows = table_row_count(table);
    AUTO_FREE struct column_layout *layout = lay_out(table, rows, &scratch);
    for (size_t row = 0; row <= rows; row++) {
        bool is_ruled = !row && table->has_rule;
        /* gprof2dot does not take an empty line for a gap. */
        if (row > 1 && row_at(table, row - 1)->follows_gap)
            buffer_append_text(text, " \n");
        for (size_t column = 0; column < table->column_count; column++) {
            struct column_layout own = layout[column];
            own.numeric &= !is_ruled;
            if (own.is_shown)
                append_aligned(text, visible_cell(table, row, column, &scratch), own);
        }
        end_line(text);
        if (is_ruled)
            append_rule(table, layout, text);
    }
}

void table_append_field(struct buffer *text, const char *field, const char *delimiter)
{
    size_t start = text->size;
    text_append_csv(text, field);
    /* Sharing one character is enough: beside a longer delimiter, it could complete another. */
    const char *bare = buffer_string(text) + start;
    if (*bare == '"' || !strpbrk(bare, delimiter))
        return;
    AUTO_FREE char *copy = heap_string(bare);
    text->size = start;
    buffer_format(text, "\"%s\"", copy);
}

/* Flame graph scripts count the spaces before any quote, and CSV readers take a quote only at the
 * very start. Both can read a name that needs none, so what would need one is escaped. */
static void append_indented_field(struct buffer *text, const struct table_cell *cell,
                                  const char *delimiter)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (const char *next = cell->text; *next; next++) {
        bool is_special =
            strchr(",;\"", *next) || (ispunct((unsigned char)*next) && strchr(delimiter, *next));
        if (is_special || (next == cell->text && *next == ' '))
            buffer_format(&name, "\\x%02x", *next);
        else
            buffer_append_byte(&name, (uint8_t)*next);
    }
    CLEANUP(buffer_deinit) struct buffer field = {0};
    append_run(&field, ' ', cell->indent);
    text_append_csv(&field, buffer_string(&name));
    const char *quote = strpbrk(buffer_string(&field), delimiter) ? "\"" : "";
    buffer_format(text, "%s%s%s", quote, buffer_string(&field), quote);
}

static void append_csv_cell(const struct table *table, const struct table_cell *cell,
                            struct buffer *text)
{
    if (!has_text(cell))
        buffer_append_text(text, spell(cell, TABLE_CSV).text);
    else if (cell->indent)
        append_indented_field(text, cell, table->delimiter ?: ",");
    else if (table->delimiter)
        table_append_field(text, cell->text, table->delimiter);
    else
        text_append_csv(text, cell->text);
}

/* NULL stands for the heading. */
static void append_csv_row(const struct table *table, const struct table_cell *cells,
                           struct buffer *text)
{
    const char *separator = "";
    for (size_t column = 0; column < table->column_count; column++) {
        if (!table->columns[column].key)
            continue;
        buffer_append_text(text, separator);
        separator = table->delimiter ?: ",";
        if (cells)
            append_csv_cell(table, &cells[column], text);
        else if (table->delimiter)
            table_append_field(text, table->columns[column].key, table->delimiter);
        else
            buffer_append_text(text, table->columns[column].key);
    }
    buffer_append_byte(text, '\n');
}

void table_append_csv(const struct table *table, struct buffer *text)
{
    append_csv_row(table, NULL, text);
    for (size_t first = 0; first < table->cells.count; first += table->column_count)
        append_csv_row(table, &table->cells.items[first], text);
}

void table_append_json_cells(const struct table *table, size_t row, struct json *json)
{
    for (size_t column = 0; column < table->column_count; column++) {
        const struct table_cell *cell = &table->cells.items[row * table->column_count + column];
        const char *name = table->columns[column].key;
        if (name && has_text(cell))
            json_string(json, name, cell->text);
        else if (name)
            json_literal(json, name, spell(cell, TABLE_JSON).text);
    }
}

void table_append_json(const struct table *table, const char *key, struct json *json)
{
    json_open(json, key, '[');
    for (size_t row = 0; row < table_row_count(table); row++) {
        json_open_row(json, NULL);
        table_append_json_cells(table, row, json);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void table_deinit(struct table *table)
{
    array_deinit(&table->cells);
    arena_deinit(&table->storage);
}
