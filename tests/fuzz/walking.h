/* For the walkers' targets. The first bytes of the input say where the walks begin, and what the
 * stack holds: addresses after calls, addresses in itself, or small numbers. */
#pragma once

#include "arch/registers.h"
#include "fuzz.h"
#include "model/stack_copy.h"
#include "unwind/unwind.h"

enum {
    WALKS = 32,
    STACK_WORDS = 192,
    SCRIPT_SIZE = 2 * WALKS + STACK_WORDS,
    STACK_ADDRESS = 0x7f000000,
    MAX_FRAMES = 64,
    CALL_OPCODE = 0xe8,
    CALL_SIZE = 5,
};

struct fuzzed_code {
    struct code_map map;
    struct frame_walker *walker;
    uint64_t start;
    struct cursor bytes;
    uint8_t word_size;
};

static inline struct frame_walker *fuzz_find_code(struct code_map *map, uint64_t address,
                                                  struct frame *frame)
{
    struct fuzzed_code *code = CONTAINER_OF(map, struct fuzzed_code, map);
    *frame = (struct frame){.module = 1, .offset = address};
    return address - code->start < code->bytes.left ? code->walker : NULL;
}

static inline uint64_t fuzz_stack_word(const struct fuzzed_code *code, size_t index, uint8_t choice)
{
    if (choice % 4 == 0)
        return choice;
    if (choice % 4 == 1)
        return STACK_ADDRESS + (index + choice / 4 - 8) * code->word_size;
    size_t from = code->bytes.left * choice / 256;
    const uint8_t *call = memchr(code->bytes.next + from, CALL_OPCODE, code->bytes.left - from);
    return code->start + (call ? (size_t)(call - code->bytes.next) + CALL_SIZE : from);
}

static inline void fuzz_walk(struct fuzzed_code code, struct cursor script)
{
    if (!code.bytes.left || script.failed)
        return;
    code.map.find = fuzz_find_code;
    uint8_t stack[STACK_WORDS * sizeof(uint64_t)];
    struct registers registers = {.known = REGISTERS_ALL, .word_size = code.word_size};
    for (size_t index = 0; index < STACK_WORDS; index++) {
        uint64_t word = fuzz_stack_word(&code, index, cursor_u8(&script));
        memcpy(stack + index * code.word_size, &word, code.word_size);
        registers.values[index % REGISTER_COUNT] = registers_wrap(&registers, word);
    }
    struct stack_segment segment = {STACK_ADDRESS, (size_t)STACK_WORDS * code.word_size, stack};
    for (size_t walk = 0; walk < WALKS; walk++) {
        struct stack_copy copy = stack_copy_over(&segment, 1, 0);
        struct frame frames[MAX_FRAMES];
        registers.values[REGISTER_IP] = code.start + cursor_u16(&script) % code.bytes.left;
        registers.values[REGISTER_SP] = STACK_ADDRESS + walk * code.word_size;
        registers.values[REGISTER_FP] = STACK_ADDRESS + 3 * walk * code.word_size;
        struct unwound unwound =
            unwind_stack(&code.map, &registers, &copy.memory, frames, MAX_FRAMES);
        assert(unwound.count <= MAX_FRAMES);
    }
}
