#include "unwind/borrowed_frame.h"

#include <string.h>

#include "base/compiler.h"

enum {
    MAX_BYTES_SEARCHED = 2048, /* LuaJIT spills at most 256 slots of 4 bytes (lj_target.h) */
};

static enum memory_status read_zeros(struct target_memory *memory, uint64_t address, void *into,
                                     size_t size)
{
    (void)memory;
    (void)address;
    memset(into, 0, size);
    return MEMORY_OK;
}

/* A trial that stands at an instruction, and knows no other register but the stack pointer. */
static struct walk walk_from(struct target_memory *memory, uint8_t word_size, uint64_t address,
                             uint64_t pointer)
{
    struct walk walk = {.memory = memory, .interrupted = true, .guessed = true};
    walk.registers.word_size = word_size;
    walk.registers.known = REGISTER_BIT(REGISTER_IP) | REGISTER_BIT(REGISTER_SP);
    walk.registers.values[REGISTER_IP] = address;
    walk.registers.values[REGISTER_SP] = pointer;
    return walk;
}

/* The size of the frame by the table, with its return address. 0 if the table gives no constant. */
static uint64_t frame_size_at(struct code_map *code, uint64_t address, uint8_t word_size,
                              bool *is_pending)
{
    struct target_memory zeros = {.read = read_zeros};
    struct walk trial = walk_from(&zeros, word_size, address, 0);
    struct frame frame;
    enum step step = walk_step(code, &frame, &trial);
    *is_pending |= step == STEP_LAST && trial.end == STACK_CUT_NO_FILE;
    bool is_listed = step == STEP_TO_CALLER && !trial.guessed && !trial.interrupted;
    return is_listed ? trial.registers.values[REGISTER_SP] : 0;
}

enum code_place borrowed_frame_place(struct code_map *code, uint64_t address, uint8_t word_size,
                                     bool *is_pending)
{
    uint64_t size = frame_size_at(code, address, word_size, is_pending);
    return !size ? CODE_PLACE_UNLISTED : size == word_size ? CODE_PLACE_ENTRY : CODE_PLACE_INSIDE;
}

/* The callers of a stale return address end, where the live frame begins at the latest, at a word
 * that is no return address. This gives STEP_REJECTED for that, and STEP_LAST if it cannot tell. */
static enum step climb(struct code_map *code, struct walk *trial, uint64_t height)
{
    for (;;) {
        bool is_above = trial->registers.values[REGISTER_SP] > height || trial->interrupted;
        struct frame frame;
        enum step step = walk_step(code, &frame, trial);
        if (step == STEP_LAST && (trial->end == STACK_WHOLE || is_above))
            return STEP_TO_CALLER;
        if (step != STEP_TO_CALLER || is_above)
            return step;
    }
}

enum step borrowed_frame_step(struct walk *walk, uint64_t target, int32_t stack_offset)
{
    uint8_t word_size = walk->registers.word_size;
    uint64_t size = frame_size_at(walk->code, target, word_size, &(bool){false});
    struct frame inside;
    struct frame_walker *walker = walk->code->find(walk->code, target, &inside);
    if (!size || !walker || !walker->follows_call_into)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    uint64_t bottom = walk->registers.values[REGISTER_SP] + (uint64_t)MAX(stack_offset, 0);
    for (uint64_t added = 0; added < MAX_BYTES_SEARCHED; added += word_size) {
        uint64_t address;
        if (!walk_read_word(walk, bottom + added + size - word_size, &address))
            return walk->end == STACK_CUT_COPY_LIMIT ? STEP_LAST
                                                     : walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
        /* A direct call lies in the same binary as its target. */
        if (!walker->follows_call_into(walker, address - target + inside.offset, inside.offset))
            continue;
        struct walk trial = walk_from(walk->memory, word_size, target, bottom + added);
        struct frame frame;
        if (walk_step(walk->code, &frame, &trial) != STEP_TO_CALLER)
            break;
        struct registers caller = trial.registers;
        enum step step = climb(walk->code, &trial, bottom + MAX_BYTES_SEARCHED + size);
        if (step == STEP_LAST && trial.end == STACK_CUT_COPY_LIMIT)
            return walk_end(walk, STACK_CUT_COPY_LIMIT);
        if (step == STEP_LAST)
            break;
        if (step == STEP_TO_CALLER) {
            walk->registers = caller;
            walk->interrupted = walk->by_frame_pointer = false;
            walk->guessed = true;
            return STEP_TO_CALLER;
        }
    }
    return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
}
