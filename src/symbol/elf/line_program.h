/* Runs the byte code in which DWARF stores the rows of a line table. */
#pragma once

#include "base/cursor.h"

struct line_row {
    uint64_t address; /* first, for array_count_up_to */
    uint32_t file;
    uint32_t line;
};

/* It borrows its bytes. */
struct line_program {
    struct cursor code;
    uint8_t address_step;
    int8_t line_base;
    uint8_t line_range;
    uint8_t first_special;
    const uint8_t *operand_counts;
    struct line_row state;
    bool is_sequence_over; /* the row last given is only the address just past its sequence */
};

/* Reads the fields of `header` that come before the lists of folders and files. */
bool line_program_init(struct line_program *program, uint16_t version, struct cursor *header,
                       struct cursor code);

/* False at the end of the code, or at any damage. */
bool line_program_next(struct line_program *program, struct line_row *row);
