/* A table of whole numbers for the page. It is stored by column, which compresses best. */
#pragma once

#include "base/buffer.h"

enum {
    PAGE_MAX_COLUMNS = 16,
};

/* Start from the first two fields. */
struct page_table {
    const char *name;
    /* Their names. One that starts with + stores each value less the one before. */
    const char *columns[PAGE_MAX_COLUMNS];
    struct buffer values[PAGE_MAX_COLUMNS];
    uint64_t last[PAGE_MAX_COLUMNS];
    uint32_t rows;
};

/* Returns the row's number, from 0. */
uint32_t page_table_add(struct page_table *table, const uint64_t values[PAGE_MAX_COLUMNS]);
#define PAGE_ADD(table, ...) page_table_add(table, (const uint64_t[PAGE_MAX_COLUMNS]){__VA_ARGS__})

/* Appends each column as "table.column", a NUL, and in LEB128 its count and its values. It frees
 * the table's storage. */
void page_table_finish(struct page_table *table, struct buffer *tables);
