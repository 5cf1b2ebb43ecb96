#include "unwind/borrowed_frame.h"

#include "base/compiler.h"
#include "unwind/rule_apply.h"

enum {
    MAX_BYTES_SEARCHED = 2048, /* LuaJIT spills at most 256 slots of 4 bytes (lj_target.h) */
};

/* It is kept for longer than the binary may be, so it must not point to a DWARF expression. */
static bool has_fixed_size(const struct rule *row)
{
    for (size_t index = 0; index < row->count; index++) {
        if (row->values[index].kind == RULE_VALUE_PROGRAM)
            return false;
    }
    return !row->flags && rule_value_is_sum(row->cfa, REGISTER_SP) && row->cfa.offset > 0;
}

enum table_answer borrowed_frame_find_row(struct code_map *code, uint64_t address, struct rule *row)
{
    struct frame frame;
    struct frame_walker *walker = code->find(code, address, &frame);
    if (!walker || !walker->find_row)
        return TABLE_LACKS_ROW;
    enum table_answer answer = walker->find_row(walker, frame.offset, row);
    return answer == TABLE_HAS_ROW && !has_fixed_size(row) ? TABLE_LACKS_ROW : answer;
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

enum step borrowed_frame_step(struct walk *walk, const struct rule *row, uint64_t target,
                              int32_t stack_offset)
{
    uint8_t word_size = walk->registers.word_size;
    uint64_t size = (uint64_t)row->cfa.offset;
    struct frame inside;
    struct frame_walker *walker = walk->code->find(walk->code, target, &inside);
    if (!walker || !walker->follows_call_into)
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
        struct walk trial = {.memory = walk->memory};
        trial.registers = (struct registers){.values[REGISTER_SP] = bottom + added,
                                             .known = REGISTER_BIT(REGISTER_SP),
                                             .word_size = word_size};
        if (rule_apply(row, &inside, &trial) != STEP_TO_CALLER)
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
