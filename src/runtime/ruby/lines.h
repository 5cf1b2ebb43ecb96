/* The line of an instruction, from the tables of its instruction sequence. */
#pragma once

#include "runtime/ruby/objects.h"

/* What an instruction sequence's body said when it was known to be alive. */
struct ruby_lines {
    uint64_t iseq, body;
    uint64_t fingerprint; /* of the body's fields that neither change nor point to an object */
    uint64_t code, code_end;
    uint64_t entries, index;
    uint32_t entry_count;
    uint32_t first_line;
};

struct ruby_lines ruby_lines_of(const struct ruby_layout *layout, uint64_t iseq, uint64_t address,
                                struct cursor body);

/* A frame's program counter points past the instruction that it is running. */
static inline bool ruby_lines_cover(const struct ruby_lines *lines, uint64_t pc)
{
    return pc >= lines->code && pc <= lines->code_end;
}

/* False if the sequence has been freed or moved since. */
bool ruby_lines_find(const struct ruby_lines *lines, const struct ruby_heap *heap, uint64_t pc,
                     uint32_t *line);

/* Adds bytes to a fingerprint. */
uint64_t ruby_hash(uint64_t hash, struct cursor bytes);
