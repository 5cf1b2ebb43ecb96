/* In [MS-XCA], LZ77+Huffman is section 2.2, plain LZ77 (XPRESS) section 2.4, and LZNT1 section
 * 2.5. */
#include "format/etl/etl_compression.h"

#include "base/compiler.h"

enum {
    MIN_MATCH = 3,
    COPY_STEP = 16,
    MAX_LITERAL_RUN = 32,
    LZNT1_CHUNK = 4096,
    HUFFMAN_BLOCK = 65536,
    HUFFMAN_SYMBOLS = 512,
    HUFFMAN_BITS = 15,
};

struct output {
    uint8_t *bytes;
    size_t used;
    size_t size;
};

static inline bool copy_match(struct output *output, size_t distance, uint64_t length)
{
    if (distance > output->used)
        return false;
    size_t room = output->size - output->used;
    length = MIN(length, room);
    uint8_t *to = output->bytes + output->used;
    const uint8_t *from = to - distance;
    if (distance >= COPY_STEP && length + COPY_STEP <= room) {
        for (size_t done = 0; done < length; done += COPY_STEP)
            memcpy(to + done, from + done, COPY_STEP);
    } else {
        for (size_t done = 0; done < length; done++)
            to[done] = from[done];
    }
    output->used += length;
    return true;
}

/* The length of a match that its symbol cannot hold, which is at least `min`. */
static inline uint64_t read_long_length(struct cursor *input, uint64_t min)
{
    uint64_t length = cursor_u8(input);
    if (length < UINT8_MAX)
        return min + length;
    length = cursor_u16(input);
    length = length ? length : cursor_u32(input);
    if (length < min)
        cursor_fail(input);
    return length;
}

/* A copy of a fixed size is faster, where there is room for it. */
static inline void copy_literals(struct cursor *input, struct output *output, size_t count)
{
    size_t room = MIN(input->left, output->size - output->used);
    count = MIN(count, room);
    if (room >= MAX_LITERAL_RUN)
        memcpy(output->bytes + output->used, input->next, MAX_LITERAL_RUN);
    else
        memcpy(output->bytes + output->used, input->next, count);
    cursor_bytes(input, count);
    output->used += count;
}

static size_t expand_xpress(struct cursor input, struct output output)
{
    uint32_t flags = 0;
    unsigned flag_count = 0;
    int saved_nibble = -1;
    while (output.used < output.size) {
        if (!flag_count) {
            flags = cursor_u32(&input);
            flag_count = 32;
        }
        if (!input.left)
            break;
        /* The zeros before the next flag that is set stand for a run of literal bytes. */
        size_t run = (size_t)__builtin_clzll(((uint64_t)flags << 1 | 1) << (63 - flag_count));
        if (run) {
            flag_count -= run;
            copy_literals(&input, &output, run);
            continue;
        }
        flag_count--;
        unsigned match = cursor_u16(&input);
        uint64_t length = match & 7;
        if (length == 7 && saved_nibble >= 0) {
            length += (unsigned)saved_nibble;
            saved_nibble = -1;
        } else if (length == 7) {
            uint8_t nibbles = cursor_u8(&input);
            length += nibbles & 15;
            saved_nibble = nibbles >> 4;
        }
        if (length == 7 + 15)
            length = read_long_length(&input, length);
        if (input.failed || !copy_match(&output, (match >> 3) + 1, length + MIN_MATCH))
            break;
    }
    return output.used;
}

static void expand_lznt1_chunk(struct cursor input, struct output *output)
{
    for (unsigned flags = 1; input.left && output->used < output->size;) {
        if (flags == 1) {
            flags = cursor_u8(&input) | 0x100U;
            continue;
        }
        bool is_match = flags & 1;
        flags >>= 1;
        if (!is_match) {
            output->bytes[output->used++] = cursor_u8(&input);
            continue;
        }
        /* The distance takes as many bits as the position in the chunk needs. */
        unsigned length_bits = 12;
        while (output->used > 1U << (16 - length_bits))
            length_bits--;
        unsigned match = cursor_u16(&input);
        unsigned length = (match & ((1U << length_bits) - 1)) + MIN_MATCH;
        if (input.failed || !copy_match(output, (match >> length_bits) + 1, length))
            return;
    }
}

static size_t expand_lznt1(struct cursor input, struct output output)
{
    for (unsigned header; output.used < output.size && (header = cursor_u16(&input));) {
        struct cursor packed = cursor_slice(&input, MIN((header & 0xfffU) + 1, input.left));
        struct output chunk = {.bytes = output.bytes + output.used,
                               .size = MIN(LZNT1_CHUNK, output.size - output.used)};
        if (header & 0x8000) {
            expand_lznt1_chunk(packed, &chunk);
        } else {
            chunk.used = MIN(chunk.size, packed.left);
            memcpy(chunk.bytes, packed.next, chunk.used);
        }
        output.used += chunk.used;
        if (chunk.used < chunk.size)
            break;
    }
    return output.used;
}

/* Each entry holds a symbol, and the length of its code in the low four bits. */
static bool read_huffman_table(struct cursor *input, uint16_t *table)
{
    const uint8_t *lengths = cursor_bytes(input, HUFFMAN_SYMBOLS / 2);
    size_t filled = 0;
    for (unsigned length = 1; lengths && length <= HUFFMAN_BITS; length++) {
        for (unsigned symbol = 0; symbol < HUFFMAN_SYMBOLS; symbol++) {
            if ((lengths[symbol / 2] >> symbol % 2 * 4 & 15U) != length)
                continue;
            size_t end = filled + (1U << (HUFFMAN_BITS - length));
            if (end > 1U << HUFFMAN_BITS)
                return false;
            while (filled < end)
                table[filled++] = (uint16_t)(symbol << 4 | length);
        }
    }
    return filled == 1U << HUFFMAN_BITS;
}

struct bits {
    uint32_t next;
    int extra; /* how many of them are valid beyond the first 16 */
};

static uint32_t take_bits(struct bits *bits, struct cursor *input, unsigned count)
{
    uint32_t value = count ? bits->next >> (32 - count) : 0;
    bits->next <<= count;
    bits->extra -= (int)count;
    if (bits->extra < 0) {
        bits->next |= (uint32_t)cursor_u16(input) << -bits->extra;
        bits->extra += 16;
    }
    return value;
}

static size_t expand_huffman(struct cursor input, struct output output)
{
    uint16_t table[1U << HUFFMAN_BITS];
    while (output.used < output.size && read_huffman_table(&input, table)) {
        struct bits bits = {(uint32_t)cursor_u16(&input) << 16, 16};
        bits.next |= cursor_u16(&input);
        size_t end = MIN(output.size, output.used + HUFFMAN_BLOCK);
        while (output.used < end && !input.failed) {
            unsigned entry = table[bits.next >> (32 - HUFFMAN_BITS)];
            unsigned symbol = entry >> 4;
            take_bits(&bits, &input, entry & 15);
            if (symbol <= UINT8_MAX) {
                output.bytes[output.used++] = (uint8_t)symbol;
                continue;
            }
            uint64_t length = (symbol & 15) == 15 ? read_long_length(&input, 15) : symbol & 15;
            if (input.failed)
                break;
            unsigned distance_bits = symbol >> 4 & 15;
            size_t distance = (1U << distance_bits) + take_bits(&bits, &input, distance_bits);
            if (!copy_match(&output, distance, length + MIN_MATCH))
                cursor_fail(&input);
        }
    }
    return output.used;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through `room`. */
size_t etl_decompress(enum etl_compression format, struct cursor input, uint8_t *output,
                      size_t size)
{
    struct output room = {.bytes = output, .size = size};
    switch (format) {
    case ETL_LZNT1:
        return expand_lznt1(input, room);
    case ETL_XPRESS:
        return expand_xpress(input, room);
    case ETL_XPRESS_HUFFMAN:
        return expand_huffman(input, room);
    }
    return 0;
}
