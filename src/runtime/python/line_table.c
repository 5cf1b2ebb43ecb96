/* The formats are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "runtime/python/line_table.h"

enum {
    NO_LINE_IN_3_10 = -128,
    INSTRUCTION_SIZE = 2,
    /* From 3.11, an entry's first byte has the top bit, a form and a count of instructions. */
    ENTRY_START = 0x80,
    FORM_NEXT_LINES = 10, /* it and the next two advance the line by 0, 1 and 2 */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

static void add_row(line_rows *rows, uint64_t offset, uint32_t line)
{
    if (!rows->count || rows->items[rows->count - 1].line != line)
        array_push(rows, (struct line_row){offset, line});
}

/* Each pair moves the offset, and then the line. */
static void decode_increments(struct cursor table, uint32_t line, line_rows *rows)
{
    add_row(rows, 0, line);
    for (uint64_t offset = 0; table.left >= 2;) {
        offset += cursor_u8(&table);
        line += (uint32_t)(int8_t)cursor_u8(&table);
        add_row(rows, offset, line);
    }
}

/* Each pair gives the length of a range, and moves the line before it. */
static void decode_ranges(struct cursor table, uint32_t line, line_rows *rows)
{
    for (uint64_t offset = 0; table.left >= 2;) {
        uint8_t length = cursor_u8(&table);
        int8_t change = (int8_t)cursor_u8(&table);
        line += change == NO_LINE_IN_3_10 ? 0 : (uint32_t)change;
        if (length)
            add_row(rows, offset, change == NO_LINE_IN_3_10 ? 0 : line);
        offset += length;
    }
}

/* Six bits in each byte, lowest first, and the sign in the lowest bit of all. */
static uint32_t read_signed(struct cursor *table)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static void decode_locations(struct cursor table, uint32_t line, line_rows *rows)
{
    for (uint64_t offset = 0; table.left;) {
        uint8_t first = cursor_u8(&table);
        if (!(first & ENTRY_START))
            continue;
        unsigned form = first >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_signed(&table);
        else if (form >= FORM_NEXT_LINES && form != FORM_NO_LINE)
            line += form - FORM_NEXT_LINES;
        add_row(rows, offset, form == FORM_NO_LINE ? 0 : line);
        offset += (uint64_t)((first & 7) + 1) * INSTRUCTION_SIZE;
    }
}

void line_table_decode(unsigned minor, struct cursor table, uint32_t first_line, line_rows *rows)
{
    (minor >= 11   ? decode_locations
     : minor == 10 ? decode_ranges
                   : decode_increments)(table, first_line, rows);
}
