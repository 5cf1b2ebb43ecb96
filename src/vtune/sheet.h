/* A table in VTune's layout: text with a rule under the titles, or CSV with any delimiter. It
 * escapes what it is given. A zeroed sheet is empty; add the columns, and then the rows. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"

enum sheet_kind {
    SHEET_TEXT,
    SHEET_NUMERAL, /* text that sorts by its number */
    SHEET_SECONDS,
    SHEET_PERCENT,
    SHEET_COUNT,
    SHEET_DECIMAL, /* with no unit */
};

struct sheet_column {
    const char *title;
    enum sheet_kind kind;
    bool is_key; /* it says what the row is about, and cannot be hidden */
    bool is_hidden;
};

struct sheet_cell {
    const char *text; /* borrowed; if there is any, it shows in place of the number */
    double number;
    uint32_t depth; /* spaces before it */
};

struct sheet_row {
    struct sheet_cell *cells;
    bool follows_gap; /* a blank line, in text */
};

struct sheet {
    ARRAY(struct sheet_column) columns;
    ARRAY(struct sheet_row) rows;
    struct arena storage;
};

/* Copies the title, which a format gives. */
PRINTF_LIKE(3, 4)
struct sheet_column *sheet_add_column(struct sheet *sheet, enum sheet_kind kind, const char *format,
                                      ...);

/* Its cells are zeroed, and never move. */
struct sheet_cell *sheet_add_row(struct sheet *sheet, bool follows_gap);

/* Text that lives as long as the sheet. */
PRINTF_LIKE(2, 3) const char *sheet_format(struct sheet *sheet, const char *format, ...);

/* Without a delimiter it is text, whose lines start with the prefix. In CSV the prefix, unless it
 * is empty, is a first field. */
void sheet_append(const struct sheet *sheet, const char *delimiter, const char *prefix,
                  struct buffer *text);

/* One cell, as it would be in the sheet but for the alignment. */
void sheet_append_cell(const struct sheet_cell *cell, enum sheet_kind kind, const char *delimiter,
                       struct buffer *text);

void sheet_deinit(struct sheet *sheet);
