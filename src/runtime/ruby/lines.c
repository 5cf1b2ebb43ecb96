#include "runtime/ruby/lines.h"

#include "base/map.h"

/* iseq.c: struct succ_index_table gives the number of entries up to each position. It has that of
 * the first positions in seven bits each, and then a bit for each position, in blocks. */
enum {
    DIRECT_POSITIONS = 54,
    DIRECT_PER_WORD = 9,
    DIRECT_BITS = 7,
    BLOCK_POSITIONS = 512,
    PARTIAL_RANK_BITS = 9,
};

struct index_block {
    uint32_t rank; /* at its start */
    uint32_t padding;
    uint64_t partial_ranks; /* at the start of each word but the first */
    uint64_t bits[BLOCK_POSITIONS / 64];
};

uint64_t ruby_hash(uint64_t hash, struct cursor bytes)
{
    hash = map_mix(hash + bytes.left);
    while (bytes.left)
        hash = map_mix(hash ^ cursor_unsigned(&bytes, MIN(bytes.left, sizeof(hash))));
    return hash;
}

/* Eval allows a line below 1. */
static uint32_t valid_line(uint32_t line)
{
    return line <= INT32_MAX ? line : 0;
}

struct ruby_lines ruby_lines_of(const struct ruby_layout *layout, uint64_t iseq, uint64_t address,
                                struct cursor body)
{
    uint64_t code = ruby_word(body, layout->body.code);
    uint64_t size = ruby_u32(body, layout->body.size);
    uint32_t first_line = ruby_u32(body, layout->body.first_line);
    struct cursor rest = body;
    cursor_bytes(&rest, layout->body.first_line);
    /* The place in the source, by lines and columns, and the tables. */
    struct cursor fixed =
        cursor_slice(&rest, layout->body.line_index + RUBY_WORD - layout->body.first_line);
    return (struct ruby_lines){
        .iseq = iseq,
        .body = address,
        .fingerprint = ruby_hash(map_mix(code) + size, fixed),
        .code = code,
        .code_end = code + size * RUBY_WORD,
        .entries = ruby_word(body, layout->body.lines),
        .index = ruby_word(body, layout->body.line_index),
        .entry_count = ruby_u32(body, layout->body.line_count),
        /* Before 3.2 it is an Integer. */
        .first_line =
            valid_line(layout->version < 302 ? (uint32_t)((int32_t)first_line >> 1) : first_line),
    };
}

static uint64_t field_of(uint64_t word, uint64_t number, unsigned bits)
{
    return word >> number * bits & ((1U << bits) - 1);
}

/* 0 if it cannot be read. */
static uint64_t rank_of(struct live_process *process, uint64_t index, uint64_t position)
{
    if (position < DIRECT_POSITIONS)
        return field_of(live_peek_word(process, index + position / DIRECT_PER_WORD * RUBY_WORD),
                        position % DIRECT_PER_WORD, DIRECT_BITS);
    position -= DIRECT_POSITIONS;
    uint64_t blocks = index + (uint64_t)(DIRECT_POSITIONS / DIRECT_PER_WORD) * RUBY_WORD;
    struct index_block block;
    if (!live_read(process, blocks + position / BLOCK_POSITIONS * sizeof(block), &block,
                   sizeof(block)))
        return 0;
    uint64_t word = position % BLOCK_POSITIONS / 64;
    return block.rank + (word ? field_of(block.partial_ranks, word - 1, PARTIAL_RANK_BITS) : 0) +
           (uint64_t)__builtin_popcountll(block.bits[word] << (63 - position % 64));
}

static bool is_alive(const struct ruby_lines *lines, const struct ruby_heap *heap)
{
    const struct ruby_layout *layout = heap->layout;
    struct ruby_bytes room;
    struct cursor body = ruby_read(heap, lines->body, ruby_body_size(layout), &room);
    if (ruby_lines_of(layout, 0, 0, body).fingerprint != lines->fingerprint)
        return false;
    struct cursor iseq = ruby_read(heap, lines->iseq, layout->iseq.body + RUBY_WORD, &room);
    return ruby_has_type(iseq, RUBY_INTERNAL_MASK, layout->iseq.type) &&
           ruby_word(iseq, layout->iseq.body) == lines->body;
}

bool ruby_lines_find(const struct ruby_lines *lines, const struct ruby_heap *heap, uint64_t pc,
                     uint32_t *line)
{
    *line = 0;
    if (!lines->entry_count)
        return true;
    uint64_t position = (pc - lines->code) / RUBY_WORD;
    uint64_t rank = lines->entry_count == 1
                        ? 1
                        : rank_of(heap->process, lines->index, position - (position > 0));
    uint32_t found;
    if (!rank || rank > lines->entry_count ||
        !live_read(heap->process, lines->entries + (rank - 1) * heap->layout->body.line_size,
                   &found, sizeof(found)) ||
        !is_alive(lines, heap))
        return false;
    *line = valid_line(found);
    return true;
}
