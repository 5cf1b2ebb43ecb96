/* VTune's columns on a table: how it spells their numbers, and the flags that choose and sort by
 * them. */
#pragma once

#include "os/os.h"
#include "report/number.h"
#include "report/table.h"
#include "vtune/grammar.h"

enum column_kind {
    COLUMN_TEXT,
    COLUMN_KEY, /* text that says what the row is about */
    /* The rest are quantities. */
    COLUMN_SECONDS,
    COLUMN_PERCENT,
    COLUMN_COUNT,
    COLUMN_DECIMAL, /* with no unit */
};

/* Add the columns, and then the table's cells. */
struct columns {
    struct table table;
    ARRAY(struct table_column) headings; /* the table's */
    ARRAY(enum column_kind) kinds;
};

/* Without a delimiter it is text. */
struct columns columns_create(const char *delimiter);
void columns_deinit(struct columns *columns);

PRINTF_LIKE(3, 4)
void columns_add(struct columns *columns, enum column_kind kind, const char *format, ...);

/* Adds the next cell, spelled as its column's kind is. */
void columns_add_number(struct columns *columns, double number);
struct number columns_spell(double number, enum column_kind kind, bool is_csv);

/* Applies -sort-asc and -sort-desc, with earlier ones first. Equal rows keep their order. */
MUST_CHECK struct error *columns_sort(struct columns *columns, const struct vtune_line *line);

/* Sets the column only if those flags sort by a quantity first. */
MUST_CHECK struct error *columns_sorted_quantity(const struct columns *columns,
                                                 const struct vtune_line *line, size_t *column);

/* The greatest in that column first. The other columns break ties. */
void columns_sort_by(struct columns *columns, size_t column);

void columns_append(const struct columns *columns, struct buffer *text);

/* Applies -column, which cannot hide a key, and appends the table; or for `-column=?` and the like,
 * its titles. */
MUST_CHECK struct error *columns_finish(struct columns *columns, const struct vtune_line *line,
                                        struct buffer *text);
