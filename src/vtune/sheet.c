#include "vtune/sheet.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "cli/number.h"

enum {
    GAP = 2,
};

static const char *keep_list(struct sheet *sheet, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);

static const char *keep_list(struct sheet *sheet, const char *format, va_list arguments)
{
    AUTO_FREE char *text = heap_format_list(format, arguments);
    return arena_copy(&sheet->storage, text, strlen(text));
}

const char *sheet_format(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_list(sheet, format, arguments);
    va_end(arguments);
    return text;
}

struct sheet_column *sheet_add_column(struct sheet *sheet, enum sheet_kind kind, const char *format,
                                      ...)
{
    va_list arguments;
    va_start(arguments, format);
    array_push(&sheet->columns,
               (struct sheet_column){keep_list(sheet, format, arguments), .kind = kind});
    va_end(arguments);
    return &sheet->columns.items[sheet->columns.count - 1];
}

struct sheet_cell *sheet_add_row(struct sheet *sheet, bool follows_gap)
{
    struct sheet_cell *cells =
        arena_allocate(&sheet->storage, sheet->columns.count * sizeof(*cells));
    array_push(&sheet->rows, (struct sheet_row){cells, follows_gap});
    return cells;
}

static void spell(double number, enum sheet_kind kind, bool is_csv, struct buffer *text)
{
    if (kind == SHEET_COUNT && !is_csv && number < 0x1p63)
        buffer_append_text(text, number_count((uint64_t)(number + 0.5)).text);
    else if (kind == SHEET_COUNT)
        buffer_format(text, "%.0f", number);
    else if (number == 0)
        buffer_append_text(text, kind == SHEET_SECONDS && !is_csv ? "0" : "0.0");
    else
        buffer_format(text, "%.*f", is_csv ? 6 : kind == SHEET_PERCENT ? 1 : 3, number);
    if (!is_csv)
        buffer_append_text(text, kind == SHEET_SECONDS ? "s" : kind == SHEET_PERCENT ? "%" : "");
}

static void append_run(struct buffer *text, char byte, size_t count)
{
    if (count)
        memset(buffer_extend(text, count), byte, count);
}

/* Flame graph scripts count the spaces before any quote, and CSV readers take a quote only at the
 * very start. Both can read a name that needs none. */
static void append_unquotable(struct buffer *field, const char *name, const char *delimiter)
{
    for (const char *next = name; *next; next++) {
        bool is_special =
            strchr(",;\"", *next) || (ispunct((unsigned char)*next) && strchr(delimiter, *next));
        if (is_special || (next == name && *next == ' '))
            buffer_format(field, "\\x%02x", *next);
        else
            buffer_append_byte(field, (uint8_t)*next);
    }
}

static void append_field(const struct sheet_cell *cell, const char *content, const char *delimiter,
                         struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    CLEANUP(buffer_deinit) struct buffer field = {0};
    if (cell->depth)
        append_unquotable(&name, content, delimiter);
    append_run(&field, ' ', cell->depth);
    text_append_csv(&field, cell->depth ? buffer_string(&name) : content);
    /* Sharing one character is enough: beside a longer delimiter, it could complete another. */
    const char *bare = buffer_string(&field);
    const char *quote = *bare != '"' && strpbrk(bare, delimiter) ? "\"" : "";
    buffer_format(text, "%s%s%s", quote, bare, quote);
}

void sheet_append_cell(const struct sheet_cell *cell, enum sheet_kind kind, const char *delimiter,
                       struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer number = {0};
    if (!cell->text && kind >= SHEET_SECONDS)
        spell(cell->number, kind, delimiter, &number);
    const char *content = cell->text ?: buffer_string(&number);
    if (delimiter) {
        append_field(cell, content, delimiter, text);
        return;
    }
    append_run(text, ' ', cell->depth);
    text_append_visible(text, content);
}

/* Row 0 is the titles. */
static struct sheet_cell cell_at(const struct sheet *sheet, size_t row, size_t column)
{
    return row ? sheet->rows.items[row - 1].cells[column]
               : (struct sheet_cell){.text = sheet->columns.items[column].title};
}

static void append_csv(const struct sheet *sheet, const char *delimiter, const char *prefix,
                       struct buffer *text)
{
    for (size_t row = 0; row <= sheet->rows.count; row++) {
        buffer_append_text(text, prefix);
        bool is_first = !*prefix;
        for (size_t column = 0; column < sheet->columns.count; column++) {
            if (sheet->columns.items[column].is_hidden)
                continue;
            buffer_append_text(text, is_first ? "" : delimiter);
            is_first = false;
            struct sheet_cell cell = cell_at(sheet, row, column);
            sheet_append_cell(&cell, sheet->columns.items[column].kind, delimiter, text);
        }
        buffer_append_byte(text, '\n');
    }
}

/* The result lives in `scratch`. */
static const char *visible(const struct sheet *sheet, size_t row, size_t column,
                           struct buffer *scratch)
{
    struct sheet_cell cell = cell_at(sheet, row, column);
    scratch->size = 0;
    sheet_append_cell(&cell, sheet->columns.items[column].kind, NULL, scratch);
    return buffer_string(scratch);
}

/* By column; 0 for a hidden one. The caller frees them. */
static size_t *measure(const struct sheet *sheet, struct buffer *scratch)
{
    size_t *widths = heap_allocate(sheet->columns.count, sizeof(*widths));
    for (size_t column = 0; column < sheet->columns.count; column++) {
        for (size_t row = 0; row <= sheet->rows.count && !sheet->columns.items[column].is_hidden;
             row++) {
            size_t width = text_width(visible(sheet, row, column, scratch));
            widths[column] = MAX(widths[column], width);
        }
    }
    return widths;
}

static void end_line(struct buffer *text)
{
    while (text->size && text->bytes[text->size - 1] == ' ')
        text->size--;
    buffer_append_byte(text, '\n');
}

static void append_rule(const struct sheet *sheet, const size_t *widths, struct buffer *text)
{
    for (size_t column = 0; column < sheet->columns.count; column++) {
        append_run(text, '-', widths[column]);
        append_run(text, ' ', widths[column] ? GAP : 0);
    }
    end_line(text);
}

static void append_text(const struct sheet *sheet, const char *prefix, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer scratch = {0};
    AUTO_FREE size_t *widths = measure(sheet, &scratch);
    for (size_t row = 0; row <= sheet->rows.count; row++) {
        /* gprof2dot does not take an empty line for a gap. */
        if (row > 1 && sheet->rows.items[row - 1].follows_gap)
            buffer_append_text(text, " \n");
        buffer_append_text(text, prefix);
        for (size_t column = 0; column < sheet->columns.count; column++) {
            if (!widths[column])
                continue;
            const char *cell = visible(sheet, row, column, &scratch);
            size_t room = widths[column] - text_width(cell);
            size_t before = row && sheet->columns.items[column].kind >= SHEET_SECONDS ? room : 0;
            append_run(text, ' ', before);
            buffer_append_text(text, cell);
            append_run(text, ' ', room - before + GAP);
        }
        end_line(text);
        if (!row) {
            buffer_append_text(text, prefix);
            append_rule(sheet, widths, text);
        }
    }
}

void sheet_append(const struct sheet *sheet, const char *delimiter, const char *prefix,
                  struct buffer *text)
{
    if (delimiter)
        append_csv(sheet, delimiter, prefix, text);
    else
        append_text(sheet, prefix, text);
}

void sheet_deinit(struct sheet *sheet)
{
    array_deinit(&sheet->columns);
    array_deinit(&sheet->rows);
    arena_deinit(&sheet->storage);
}
