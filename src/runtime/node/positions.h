/* V8's tables from an offset in code or in bytecode to a position in the source. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum {
    V8_NO_POSITION = -1,
    V8_NOT_INLINED = -1,
};

struct v8_position {
    int32_t character; /* in the script, or V8_NO_POSITION */
    int32_t inlining;  /* the index of the inlined call that it is in, or V8_NOT_INLINED */
};

/* It holds from its offset on. */
struct v8_position_entry {
    uint64_t offset;
    struct v8_position position;
};

typedef ARRAY(struct v8_position_entry) v8_positions;

/* The bytes that a bytecode takes, by its operands' scale and by its number. */
struct v8_bytecode_sizes {
    size_t count; /* 0 if they are unknown */
    uint8_t by_scale[3][256];
};

struct v8_position v8_position_unpack(uint64_t bits);

/* Appends the entries of a source position table. */
void v8_positions_decode(struct cursor table, int flag_bits, v8_positions *positions);

/* Appends the positions of baseline code, from its bytecode offset table, its bytecode and the
 * positions of that. It adds none unless the table fits the bytecode. */
void v8_positions_of_baseline(struct cursor table, struct cursor bytecode,
                              const struct v8_bytecode_sizes *sizes,
                              const v8_positions *of_bytecode, v8_positions *positions);

/* False unless an entry has that very offset. */
bool v8_position_exactly_at(const v8_positions *positions, uint64_t offset,
                            struct v8_position *position);

struct v8_position v8_position_at(const v8_positions *positions, uint64_t offset);
