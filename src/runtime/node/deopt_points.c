#include "runtime/node/deopt_points.h"

/* src/deoptimizer/translation-opcode.h. The last opcode repeats those of an earlier translation. */
enum {
    INTERPRETED_FRAME_OPCODES = 2,
    JS_FRAME_OPCODES = 4,
    MAX_OPERANDS = 6,
};

/* src/objects/deoptimization-data.h. The entries start this far past the inlining positions. */
enum {
    TRANSLATIONS_INDEX = 0,
    FIRST_ENTRY_DISTANCE = 4,
    ENTRY_WORDS = 3,
    ENTRY_TRANSLATION = 1,
    ENTRY_EXIT = 2,
};

enum {
    SAFEPOINTS_HEADER_SIZE = 16,
    MAX_ENTRIES = 1 << 14,
    MAX_OPERATIONS = 1 << 21,
};

struct operation {
    size_t opcode;
    uint64_t operands[MAX_OPERANDS];
};

struct reader {
    struct v8_heap *heap;
    struct v8_code *code;
    uint64_t literals;
    struct buffer translations;
    struct map functions; /* by literal */
    struct map inlinings; /* one more than the index, by function and call */
    size_t operations_left;
};

/* The sign is in the lowest bit: src/base/vlq.h. */
static int32_t signed_operand(uint64_t operand)
{
    int32_t size = (int32_t)(operand >> 1 & INT32_MAX);
    return operand & 1 ? -size : size;
}

/* An opcode past the last has the count of repeated operations in itself. */
static struct operation next_operation(struct cursor *bytes, const char *operand_counts)
{
    size_t count = strlen(operand_counts);
    struct operation operation = {.opcode = cursor_u8(bytes)};
    if (operation.opcode >= count)
        return (struct operation){count - 1, {operation.opcode - count}};
    for (int index = 0; index < operand_counts[operation.opcode] - '0'; index++)
        operation.operands[index] = cursor_uleb128(bytes);
    return operation;
}

static int32_t add_inlining(struct reader *reader, int32_t literal, struct v8_position call)
{
    uint64_t place = (uint64_t)(uint32_t)call.inlining << 32 | (uint32_t)call.character;
    uint64_t known = map_get(&reader->inlinings, (uint32_t)literal, place);
    if (known)
        return (int32_t)known - 1;
    v8_function_id id =
        v8_read_literal_id(reader->heap, reader->literals, literal, &reader->functions);
    array_push(&reader->code->inlinings, (struct v8_inlining){id, call});
    map_put(&reader->inlinings, (uint32_t)literal, place, reader->code->inlinings.count);
    return (int32_t)reader->code->inlinings.count - 1;
}

/* A translation starts with its distance from the one that it may repeat, and its numbers of frames
 * and of JavaScript frames. The outermost frame comes first. */
static bool read_translation(struct reader *reader, size_t start, struct v8_position *position)
{
    const char *counts = reader->heap->layout.operand_counts;
    struct cursor bytes = cursor_over(reader->translations.bytes, reader->translations.size);
    struct cursor earlier = bytes;
    cursor_bytes(&bytes, start);
    struct operation begin = next_operation(&bytes, counts);
    cursor_bytes(&earlier, start - begin.operands[0]);
    next_operation(&earlier, counts);
    bool has_frame = false;
    uint64_t repeats = 0;
    for (int32_t frames = signed_operand(begin.operands[2]); frames > 0;) {
        struct operation operation = repeats ? begin : next_operation(&bytes, counts);
        if (operation.opcode == strlen(counts) - 1)
            repeats = operation.operands[0];
        struct operation repeated = next_operation(&earlier, counts);
        if (bytes.failed || (repeats && earlier.failed) || !reader->operations_left)
            return false;
        reader->operations_left--;
        operation = repeats ? repeated : operation;
        repeats -= !!repeats;
        frames -= operation.opcode < JS_FRAME_OPCODES;
        if (operation.opcode >= INTERPRETED_FRAME_OPCODES)
            continue;
        int32_t inlining =
            has_frame ? add_inlining(reader, signed_operand(operation.operands[1]), *position)
                      : V8_NOT_INLINED;
        *position = (struct v8_position){MAX(signed_operand(operation.operands[0]), 0), inlining};
        has_frame = true;
    }
    return has_frame;
}

/* src/codegen/maglev-safepoint-table.h. The table follows the instructions, and gives the exit for
 * each return address. */
static void add_returns(struct v8_heap *heap, struct v8_code *code)
{
    uint64_t table = code->identity.start + code->identity.size;
    uint64_t fields = table + (uint64_t)heap->layout.safepoint_count;
    size_t count = MIN(live_peek(heap->process, fields, 4), MAX_ENTRIES);
    uint64_t sizes = live_peek(heap->process, fields + 4, 4);
    size_t register_size = sizes >> 1 & 7;
    size_t offset_size = sizes >> 4 & 7;
    size_t index_size = sizes >> 7 & 7;
    size_t size = count * (2 * offset_size + index_size + 1 + register_size);
    AUTO_FREE uint8_t *entries = heap_allocate(1, size + 1);
    if (!(sizes & 1) || !live_read(heap->process, table + SAFEPOINTS_HEADER_SIZE, entries, size))
        return;
    AUTO_ARRAY v8_positions returns = {0};
    for (struct cursor rest = cursor_over(entries, size); rest.left;) {
        struct v8_position_entry entry = {.offset = cursor_unsigned(&rest, offset_size)};
        cursor_bytes(&rest, index_size);
        uint64_t exit = cursor_unsigned(&rest, offset_size) - 1;
        cursor_bytes(&rest, 1 + register_size);
        if (v8_position_exactly_at(&code->positions, exit, &entry.position))
            array_push(&returns, entry);
    }
    array_each (entry, &returns)
        array_push(&code->positions, *entry);
}

static int by_offset(const void *one, const void *other)
{
    const struct v8_position_entry *first = one;
    const struct v8_position_entry *second = other;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

void v8_read_deopt_points(struct v8_heap *heap, struct v8_code *code)
{
    uint64_t data = code->identity.data;
    int64_t first = heap->layout.deopt_inlinings + FIRST_ENTRY_DISTANCE;
    int64_t count = (v8_smi(v8_field(heap, data, V8_ARRAY_LENGTH)) - first) / ENTRY_WORDS;
    if (count <= 0 || count > MAX_ENTRIES)
        return;
    size_t size = (size_t)count * ENTRY_WORDS * V8_WORD;
    AUTO_FREE uint64_t *entries = heap_allocate(1, size);
    if (!v8_read(heap, data, V8_ARRAY_ITEMS + first * V8_WORD, entries, size))
        return;
    struct reader reader = {heap, code, v8_item(heap, data, heap->layout.deopt_literals),
                            .operations_left = MAX_OPERATIONS};
    v8_append_bytes(heap, v8_item(heap, data, TRANSLATIONS_INDEX), V8_ARRAY_ITEMS,
                    &reader.translations);
    for (const uint64_t *entry = entries; count--; entry += ENTRY_WORDS) {
        struct v8_position_entry exit = {.offset = (uint32_t)v8_smi(entry[ENTRY_EXIT])};
        if (read_translation(&reader, (uint32_t)v8_smi(entry[ENTRY_TRANSLATION]), &exit.position))
            array_push(&code->positions, exit);
    }
    array_sort(&code->positions, by_offset);
    add_returns(heap, code);
    array_sort(&code->positions, by_offset);
    buffer_deinit(&reader.translations);
    map_deinit(&reader.functions);
    map_deinit(&reader.inlinings);
}
