/* Decodes the table that gives the line of each instruction in a code object. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

/* From `offset` on, in bytes of bytecode. */
struct line_row {
    uint64_t offset;
    uint32_t line; /* 0 for instructions that stand for no line */
};

typedef ARRAY(struct line_row) line_rows;

void line_table_decode(unsigned minor, struct cursor table, uint32_t first_line, line_rows *rows);

static inline uint32_t line_table_find(const line_rows *rows, uint64_t offset)
{
    size_t count = array_count_up_to(rows, offset);
    return count ? rows->items[count - 1].line : 0;
}
