/* Rows of cells, shown as aligned text, CSV or JSON. It escapes what it is given.
 *
 * Start from `{.columns = ..., .column_count = ...}` and add the cells row by row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"
#include "cli/options/options.h"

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
    size_t width;     /* the terminal columns that text should fit in, or 0 for no limit */
    bool hides_empty; /* text leaves out a column in which no row has a value */
    ARRAY(struct table_cell) cells;
    struct arena storage;
};

/* Parses the value of --format. */
MUST_CHECK struct error *table_parse_format(const struct option_use *option,
                                            enum table_format *format);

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

void table_append_text(const struct table *table, struct buffer *text);
void table_append_csv(const struct table *table, struct buffer *text);
/* An array with an object for each row. */
void table_append_json(const struct table *table, const char *key, struct json *json);
/* The cells of one row, into an object that is open. */
void table_append_json_cells(const struct table *table, size_t row, struct json *json);

/* Prints to standard output. JSON is an object with the rows under `key`. */
MUST_CHECK struct error *table_print(const struct table *table, enum table_format format,
                                     const char *key);

void table_deinit(struct table *table);
