#include "arch/frame_rules.h"

#include "arch/x86/emulator.h"

enum {
    MAX_INSTRUCTIONS_AHEAD = 16,
};

/* CFA = BP + 2 words; IP = *(CFA - 1 word); BP = *(CFA - 2 words) */
struct rule rule_for_frame_pointer(uint8_t word_size)
{
    struct rule rule = {.flags = RULE_GUESSED | RULE_FRAME_POINTER,
                        .cfa = rule_sum(REGISTER_BP, 2 * word_size)};
    rule_set(&rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -word_size));
    rule_set(&rule, REGISTER_BP, rule_load(RULE_BASE_CFA, -2 * word_size));
    /* The frame may have saved the others anywhere. */
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        if (id != REGISTER_BP && (registers_preserved(word_size) & REGISTER_BIT(id)))
            rule_set(&rule, id, RULE_UNKNOWN_VALUE);
    }
    return rule;
}

/* CFA = SP + 1 word; IP = *(CFA - 1 word). Windows preserves all that System V does, so its ABI
 * serves for both. */
struct rule rule_for_leaf(uint8_t word_size, uint8_t flags)
{
    struct emulator emulator;
    emulator_init(&emulator, word_size, X86_ABI_WINDOWS);
    return emulator_return(&emulator, flags);
}

/* CFA = SP + 2 words; IP = *(CFA - 1 word); the register = *SP */
static struct rule rule_after_push(uint8_t word_size, enum register_id id)
{
    struct emulator emulator;
    emulator_init(&emulator, word_size, X86_ABI_WINDOWS);
    emulator_pop(&emulator, id);
    return emulator_return(&emulator, RULE_GUESSED);
}

/* A 64-bit stub at most keeps RAX on the stack. 32-bit managed code is left by EBP throughout. */
struct rule rule_for_clr_stub(uint8_t word_size, bool interrupted, bool is_retry)
{
    if (!interrupted || word_size == 4)
        return rule_for_frame_pointer(word_size);
    return is_retry ? rule_after_push(word_size, REGISTER_AX) : rule_for_leaf(word_size, 0);
}

static bool uses_frame_pointer(const struct x86_instruction *at)
{
    return x86_writes(at, REGISTER_BP) || at->source == REGISTER_BP || at->base == REGISTER_BP;
}

/* A branch is not taken, unless it only skips a jump. */
static uint64_t successor(struct code *code, const struct x86_instruction *at)
{
    if (at->kind != X86_BRANCH)
        return at->next;
    struct x86_instruction next = x86_decode(code, at->next);
    bool is_jump = next.kind >= X86_JUMP && next.kind <= X86_INDIRECT_JUMP;
    return is_jump && next.next == at->target ? at->target : at->next;
}

enum frame_stage frame_stage_at(struct code *code, uint64_t address)
{
    struct emulator emulator;
    emulator_init(&emulator, code->word_size, X86_ABI_WINDOWS);
    bool has_moved_stack = false;
    /* V8 drops extra arguments by popping the return address, and pushing it again above them. The
     * stack pointer is then unknown, but not the word that it points to. */
    struct rule_value top = rule_load(REGISTER_SP, 0);
    for (int count = 0; count < MAX_INSTRUCTIONS_AHEAD; count++) {
        struct x86_instruction at = x86_decode(code, address);
        if (at.kind == X86_RETURN) {
            bool is_on_top = top.kind == RULE_VALUE_LOAD && top.base == REGISTER_SP &&
                             !top.offset && !top.addend;
            return is_on_top ? FRAME_STAGE_LEAF : FRAME_STAGE_UNKNOWN;
        }
        if (!has_moved_stack && x86_sets_frame_pointer(&at))
            return FRAME_STAGE_FP_PUSHED;
        if (!has_moved_stack && at.kind == X86_PUSH && at.source == REGISTER_BP)
            return FRAME_STAGE_LEAF;
        if (uses_frame_pointer(&at) || (!x86_is_straight(&at) && at.kind != X86_BRANCH))
            break;
        emulator_step(&emulator, &at);
        if (x86_writes(&at, REGISTER_SP)) {
            has_moved_stack = true;
            top = at.kind == X86_PUSH ? emulator_value(&emulator, at.source)
                                      : emulator_load(&emulator, emulator.registers[REGISTER_SP]);
        }
        address = successor(code, &at);
    }
    return FRAME_STAGE_COMPLETE;
}

struct rule rule_for_frame_stage(enum frame_stage stage, uint8_t word_size)
{
    switch (stage) {
    case FRAME_STAGE_LEAF:
        return rule_for_leaf(word_size, RULE_GUESSED);
    case FRAME_STAGE_FP_PUSHED:
        return rule_after_push(word_size, REGISTER_BP);
    case FRAME_STAGE_COMPLETE:
        return rule_for_frame_pointer(word_size);
    default:
        return rule_ending(STACK_CUT_NO_UNWIND_INFO);
    }
}
