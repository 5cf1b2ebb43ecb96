/* Rows of cells, shown as aligned text, CSV or JSON. It escapes what it is given.
 *
 * Start from `{.columns = ..., .column_count = ...}` and add the cells row by row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/json.h"

enum table_format {
    TABLE_TEXT,
    TABLE_CSV,
    TABLE_JSON,
};

struct table_column {
    const char *key;   /* the CSV heading and JSON key; NULL shows the column only in text */
    const char *title; /* the heading in text; NULL leaves the column out of text */
    bool shrinks;      /* text may cut its cells short to fit the table's width */
};

struct table {
    const struct table_column *columns; /* borrowed */
    size_t column_count;
    size_t width;          /* the terminal columns that text should fit in, or 0 for no limit */
    bool hides_empty;      /* text leaves out a column in which no row has a value */
    bool has_rule;         /* text has its titles aligned to the left, and underlined */
    const char *delimiter; /* of CSV; NULL for a comma, and for keys that need no escaping */
    ARRAY(struct table_cell) cells;
    struct arena storage;
};

/* Copies the text. NULL is a missing value: "-" in text, nothing in CSV and null in JSON. */
void table_add_text(struct table *table, const char *text);
/* An integer is an identifier, such as a pid. Text groups the digits of a count. */
void table_add_integer(struct table *table, uint64_t value);
void table_add_count(struct table *table, uint64_t value);
void table_add_seconds(struct table *table, uint64_t nanoseconds);
/* The same, but text chooses a unit to suit it. */
void table_add_duration(struct table *table, uint64_t nanoseconds);
void table_add_share(struct table *table, uint64_t part, uint64_t whole);
/* Text rounds it to that many decimals. */
void table_add_ratio(struct table *table, double value, int decimals);
void table_add_boolean(struct table *table, bool value);

/* A whole row that is blank but for its last column. It has no meaning outside text. */
void table_add_note(struct table *table, const char *text);

/* A value that the caller has spelled, which is copied. It sorts by `number`. A quantity is aligned
 * to the right, and a label, such as an address, to the left. */
void table_add_quantity(struct table *table, const char *text, double number);
void table_add_label(struct table *table, const char *text, double number);

/* Puts spaces before the latest cell, which must be text. CSV has them too. */
void table_indent_cell(struct table *table, uint32_t spaces);

/* In text, puts a blank line before the latest row, unless that is the first. */
void table_separate_row(struct table *table);

size_t table_row_count(const struct table *table);
void table_keep_rows(struct table *table, size_t count);

/* These two read, and table_sort compares, cells of text, quantities and labels. */
const char *table_text_at(const struct table *table, size_t row, size_t column);
double table_number_at(const struct table *table, size_t row, size_t column);

struct table_sort_key {
    size_t column;
    bool descends;
};

typedef ARRAY(struct table_sort_key) table_sort_keys;

/* The first key decides first. Equal rows keep their order. */
void table_sort(struct table *table, const table_sort_keys *keys);

/* One field of CSV with any delimiter, escaped as a cell is. */
void table_append_field(struct buffer *text, const char *field, const char *delimiter);

void table_append_text(const struct table *table, struct buffer *text);
void table_append_csv(const struct table *table, struct buffer *text);
/* An array with an object for each row. */
void table_append_json(const struct table *table, const char *key, struct json *json);
/* The cells of one row, into an object that is open. */
void table_append_json_cells(const struct table *table, size_t row, struct json *json);

void table_deinit(struct table *table);
