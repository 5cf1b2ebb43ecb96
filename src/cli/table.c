#include "cli/table.h"

#include <string.h>

#include "base/text.h"
#include "cli/number.h"
#include "cli/output.h"

#define ELLIPSIS "..."

enum {
    GAP = 2,
    MIN_SHRUNK_WIDTH = 20,
};

enum cell_kind {
    CELL_MISSING,
    CELL_TEXT,
    CELL_BOOLEAN,
    /* The rest are numbers. */
    CELL_INTEGER,
    CELL_COUNT,
    CELL_SECONDS,
    CELL_DURATION,
    CELL_SHARE,
    CELL_RATIO,
};

struct table_cell {
    enum cell_kind kind;
    uint64_t value;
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

struct error *table_parse_format(const struct option_use *option, enum table_format *format)
{
    static const char *const names[] = {
        [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json"};
    size_t index;
    TRY(option_choice(option, names, COUNT_OF(names), &index));
    *format = (enum table_format)index;
    return NULL;
}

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

/* Any cell but text. */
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
        buffer_append_text(scratch, table->columns[column].title);
        return buffer_string(scratch);
    }
    const struct table_cell *cell = &table->cells.items[(row - 1) * table->column_count + column];
    text_append_visible(scratch,
                        cell->kind == CELL_TEXT ? cell->text : spell(cell, TABLE_TEXT).text);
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
            layout[column].numeric |= table->cells.items[index].kind >= CELL_INTEGER;
        total += layout[column].width + (total ? GAP : 0);
    }
    shrink(table, layout, total);
    return layout;
}

static void append_spaces(struct buffer *text, size_t count)
{
    memset(buffer_extend(text, count), ' ', count);
}

static void append_aligned(struct buffer *text, const char *cell, struct column_layout layout)
{
    size_t start = text->size;
    size_t width = text_width(cell);
    if (width > layout.width) {
        buffer_append(text, cell, text_fit(cell, layout.width - strlen(ELLIPSIS)));
        buffer_append_text(text, ELLIPSIS);
    } else {
        append_spaces(text, layout.numeric ? layout.width - width : 0);
        buffer_append_text(text, cell);
    }
    append_spaces(text, layout.width + GAP - text_width(buffer_string(text) + start));
}

void table_append_text(const struct table *table, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    size_t rows = table->cells.count / table->column_count;
    AUTO_FREE struct column_layout *layout = lay_out(table, rows, &scratch);
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column < table->column_count; column++) {
            if (layout[column].is_shown)
                append_aligned(text, visible_cell(table, row, column, &scratch), layout[column]);
        }
        while (text->size && text->bytes[text->size - 1] == ' ')
            text->size--;
        buffer_append_byte(text, '\n');
    }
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
        separator = ",";
        if (!cells)
            buffer_append_text(text, table->columns[column].key);
        else if (cells[column].kind == CELL_TEXT)
            text_append_csv(text, cells[column].text);
        else
            buffer_append_text(text, spell(&cells[column], TABLE_CSV).text);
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
        if (name && cell->kind == CELL_TEXT)
            json_string(json, name, cell->text);
        else if (name)
            json_literal(json, name, spell(cell, TABLE_JSON).text);
    }
}

void table_append_json(const struct table *table, const char *key, struct json *json)
{
    json_open(json, key, '[');
    for (size_t row = 0; row < table->cells.count / table->column_count; row++) {
        json_open_row(json, NULL);
        table_append_json_cells(table, row, json);
        json_close(json, '}');
    }
    json_close(json, ']');
}

struct error *table_print(const struct table *table, enum table_format format, const char *key)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (format == TABLE_TEXT) {
        table_append_text(table, &text);
    } else if (format == TABLE_CSV) {
        table_append_csv(table, &text);
    } else {
        struct json json = {.text = &text};
        json_open(&json, NULL, '{');
        table_append_json(table, key, &json);
        json_close(&json, '}');
    }
    return output_write(NULL, &text);
}

void table_deinit(struct table *table)
{
    array_deinit(&table->cells);
    arena_deinit(&table->storage);
}
