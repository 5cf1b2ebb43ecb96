#include "unwind/stack_ends.h"

enum {
    MIN_WORDS_ABOVE = 256,
    MAX_WORDS_ABOVE = 1024,
    LOWEST_CODE_ADDRESS = 64 * 1024, /* Linux's default vm.mmap_min_addr, and Windows' limit */
};

static bool can_be_code(const struct walk *walk, uint64_t address)
{
    uint64_t end = walk->registers.word_size == 8 ? USER_ADDRESS_END : UINT32_MAX;
    return address >= LOWEST_CODE_ADDRESS && address < end;
}

/* If a return address was overwritten, or read from the wrong place, those of the outer frames
 * still lie above it. Above a fiber's first frame there are none. */
static enum stack_end end_by_words_above(const struct walk *walk)
{
    uint8_t word_size = walk->registers.word_size;
    /* A large frame may hide them, but no fiber starts in the middle of the thread's own stack. */
    if (walk->memory->own_stack_top >
        walk->registers.values[REGISTER_SP] + (uint64_t)MAX_WORDS_ABOVE * word_size)
        return STACK_CUT_BAD_UNWIND_INFO;
    struct frame frame;
    for (uint64_t index = 0; index < MAX_WORDS_ABOVE; index++) {
        uint64_t slot = walk->registers.values[REGISTER_SP] + index * word_size;
        struct walk trial = {.memory = walk->memory, .registers.word_size = word_size};
        uint64_t *address = &trial.registers.values[REGISTER_IP];
        if (!walk_read_word(&trial, slot, address))
            return trial.end == STACK_CUT_COPY_LIMIT && index < MIN_WORDS_ABOVE
                       ? STACK_CUT_BAD_UNWIND_INFO
                       : STACK_WHOLE;
        if (*address && walk_step(walk->code, &frame, &trial) != STEP_REJECTED)
            return STACK_CUT_BAD_UNWIND_INFO;
    }
    return STACK_WHOLE;
}

enum stack_end stack_end_after_rejection(const struct walk *walk, size_t count)
{
    if (walk->guessed)
        return STACK_CUT_NO_UNWIND_INFO;
    if (walk->interrupted)
        return STACK_CUT_NO_MAPPING;
    if (walk->must_be_frame)
        return STACK_CUT_BAD_UNWIND_INFO;
    /* Most libraries end a stack with a zero, or with code that stops the process. Behind a leaf,
     * a zero may as well come from assembly code whose table is wrong. */
    uint64_t address = walk->registers.values[REGISTER_IP];
    if ((!address && count > 1) || walk->rejected_at == REJECTED_AT_DEAD_END)
        return STACK_WHOLE;
    /* The rest use a function that is to run last, a recognisable constant, or any word at all. */
    if (walk->rejected_at == REJECTED_AT_ENTRY ||
        walk->rejected_at == REJECTED_AT_ENTRY_AFTER_CALL || !can_be_code(walk, address))
        return end_by_words_above(walk);
    return STACK_CUT_BAD_UNWIND_INFO;
}

bool stack_end_is_suspended_frame(const struct walk *walk)
{
    struct frame frame;
    struct walk trial = *walk;
    trial.guessed = false;
    if (walk_step(walk->code, &frame, &trial) == STEP_REJECTED)
        return false;
    /* A fiber's function may lie just after a call that ends another. It has no frame yet. */
    uint64_t word_size = walk->registers.word_size;
    struct walk entered = *walk;
    entered.interrupted = true;
    entered.code = NULL;
    walk_step(walk->code, &frame, &entered);
    return entered.registers.values[REGISTER_SP] != walk->registers.values[REGISTER_SP] + word_size;
}
