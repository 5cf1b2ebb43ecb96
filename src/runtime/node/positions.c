#include "runtime/node/positions.h"

/* V8's src/codegen/source-position.h. Each field holds one more than its value. */
enum {
    POSITION_IS_EXTERNAL = 1,
    CHARACTER_BITS = 30,
    INLINING_BITS = 16,
};

/* Wide and ExtraWide, and the debugger's forms of them: src/interpreter/bytecodes.h. */
enum {
    PREFIX_COUNT = 4,
};

struct v8_position v8_position_unpack(uint64_t bits)
{
    int32_t character = (int32_t)(bits >> 1 & ((1U << CHARACTER_BITS) - 1)) - 1;
    int32_t inlining = (int32_t)(bits >> (1 + CHARACTER_BITS) & ((1U << INLINING_BITS) - 1)) - 1;
    return (struct v8_position){bits & POSITION_IS_EXTERNAL ? V8_NO_POSITION : character, inlining};
}

/* src/codegen/source-position-table.cc. Offsets start at -1, which is the function's entry. */
void v8_positions_decode(struct cursor table, int flag_bits, v8_positions *positions)
{
    int64_t offset = -1;
    uint64_t bits = 0;
    while (table.left) {
        offset += (uint32_t)cursor_uleb128(&table) >> flag_bits;
        uint64_t zigzag = cursor_uleb128(&table);
        bits += zigzag >> 1 ^ -(zigzag & 1);
        if (!table.failed)
            array_push(positions, (struct v8_position_entry){(uint64_t)MAX(offset, 0),
                                                             v8_position_unpack(bits)});
    }
}

static void skip_bytecode(struct cursor *bytecode, const struct v8_bytecode_sizes *sizes)
{
    size_t number = cursor_u8(bytecode);
    size_t scale = 0;
    if (number < PREFIX_COUNT) {
        scale = 1 + number % 2;
        number = cursor_u8(bytecode);
    }
    if (number >= sizes->count)
        cursor_fail(bytecode);
    cursor_bytes(bytecode, sizes->by_scale[scale][number] - 1U);
}

/* src/baseline/bytecode-offset-iterator.h. The table has the size of the prologue, and then that of
 * the code for each bytecode. */
void v8_positions_of_baseline(struct cursor table, struct cursor bytecode,
                              const struct v8_bytecode_sizes *sizes,
                              const v8_positions *of_bytecode, v8_positions *positions)
{
    size_t size = bytecode.left;
    size_t first = positions->count;
    struct v8_position last =
        of_bytecode->count ? of_bytecode->items[0].position : v8_position_at(of_bytecode, 0);
    array_push(positions, (struct v8_position_entry){0, last});
    uint64_t offset = (uint32_t)cursor_uleb128(&table);
    while (table.left && bytecode.left) {
        struct v8_position position = v8_position_at(of_bytecode, size - bytecode.left);
        if (position.character != last.character)
            array_push(positions, (struct v8_position_entry){offset, position});
        last = position;
        offset += (uint32_t)cursor_uleb128(&table);
        skip_bytecode(&bytecode, sizes);
    }
    if (table.left || table.failed || bytecode.left || bytecode.failed)
        positions->count = first;
}

bool v8_position_exactly_at(const v8_positions *positions, uint64_t offset,
                            struct v8_position *position)
{
    size_t count = array_count_up_to(positions, offset);
    bool is_there = count && positions->items[count - 1].offset == offset;
    if (is_there)
        *position = positions->items[count - 1].position;
    return is_there;
}

struct v8_position v8_position_at(const v8_positions *positions, uint64_t offset)
{
    size_t count = array_count_up_to(positions, offset);
    return count ? positions->items[count - 1].position
                 : (struct v8_position){V8_NO_POSITION, V8_NOT_INLINED};
}
