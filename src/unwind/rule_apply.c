#include "unwind/rule_apply.h"

#include "unwind/stack_ends.h"

static bool evaluate_aligned(const struct rule_value *value, struct walk *walk, uint64_t sum,
                             uint64_t *result)
{
    uint64_t aligned = sum >> value->alignment_bits << value->alignment_bits;
    *result = registers_wrap(&walk->registers, aligned + (uint64_t)value->addend);
    return value->kind == RULE_VALUE_ALIGNED_SUM || walk_read_word(walk, *result, result);
}

/* In a realigned frame, GCC locates saved registers from the frame pointer, and its table goes on
 * doing so after the epilogue has restored that. It then points into a caller's frame. */
static bool is_restored(const struct rule_value *value, const struct walk *walk, uint64_t cfa)
{
    const uint64_t *values = walk->registers.values;
    return walk->interrupted && value->base == REGISTER_FP && values[REGISTER_SP] < cfa &&
           cfa <= values[REGISTER_FP] && value->target != REGISTER_IP &&
           value->target != REGISTER_SP && (walk->registers.known & REGISTER_BIT(value->target));
}

/* On failure it sets `walk->end`. */
static bool evaluate(const struct rule_value *value, struct walk *walk, uint64_t cfa,
                     uint64_t *result)
{
    const struct registers *registers = &walk->registers;
    walk->end = STACK_CUT_BAD_UNWIND_INFO;
    if (value->kind == RULE_VALUE_PROGRAM)
        return value->program->run(value->program, walk, cfa, result);
    bool from_cfa = value->base == RULE_BASE_CFA;
    if (value->kind == RULE_VALUE_UNKNOWN ||
        (!from_cfa && !(registers->known & REGISTER_BIT(value->base))))
        return false;
    uint64_t base = from_cfa ? cfa : registers->values[value->base];
    uint64_t sum = registers_wrap(registers, base + (uint64_t)value->offset);
    if (value->kind == RULE_VALUE_SUM) {
        *result = sum;
        return true;
    }
    if (value->kind != RULE_VALUE_LOAD)
        return evaluate_aligned(value, walk, sum, result);
    if (is_restored(value, walk, cfa)) {
        *result = registers->values[value->target];
        return true;
    }
    if (walk_read_word(walk, sum, result)) {
        *result = registers_wrap(registers, *result + (uint64_t)value->addend);
        return true;
    }
    /* In an epilogue, compilers go on listing the slots of registers that are already popped. */
    bool is_in_frame = from_cfa || value->base == REGISTER_SP || value->base == REGISTER_FP;
    if (walk->interrupted && is_in_frame && sum < registers->values[REGISTER_SP] &&
        value->target != REGISTER_IP && cfa && (registers->known & REGISTER_BIT(value->target))) {
        *result = registers->values[value->target];
        return true;
    }
    return false;
}

/* Each step must climb the stack, which also ends every loop. */
static bool climbs(const struct rule *rule, const struct walk *walk, uint64_t caller_pointer)
{
    uint64_t pointer = walk->registers.values[REGISTER_SP];
    if (rule->flags & RULE_FRAME_POINTER)
        return walk->registers.values[REGISTER_FP] >= pointer &&
               caller_pointer % walk->registers.word_size == 0;
    /* vfork pops its return address, and so has no frame at all. */
    return (rule->flags & RULE_SIGNAL) || caller_pointer > pointer ||
           (caller_pointer == pointer && walk->interrupted);
}

static bool step_to_caller(const struct rule *rule, struct walk *walk)
{
    uint64_t cfa;
    if (rule->flags & RULE_SCRATCH_BASE)
        walk->registers.known |= REGISTER_BIT(rule->cfa.base);
    if (!evaluate(&rule->cfa, walk, 0, &cfa))
        return false;
    struct registers caller = walk->registers;
    caller.known &= registers_preserved(caller.word_size);
    caller.known |= REGISTER_BIT(REGISTER_SP);
    caller.values[REGISTER_SP] = cfa;
    for (size_t index = 0; index < rule->count; index++) {
        const struct rule_value *value = &rule->values[index];
        if (evaluate(value, walk, cfa, &caller.values[value->target]))
            caller.known |= REGISTER_BIT(value->target);
        else if (value->target == REGISTER_IP || value->target == REGISTER_SP)
            return false;
        else
            caller.known &= ~REGISTER_BIT(value->target);
    }
    walk->end = STACK_CUT_BAD_UNWIND_INFO;
    if (!(caller.known & REGISTER_BIT(REGISTER_IP)) ||
        !climbs(rule, walk, caller.values[REGISTER_SP]))
        return false;
    walk->registers = caller;
    walk->interrupted = rule->flags & RULE_SIGNAL;
    walk->guessed = rule->flags & RULE_GUESSED;
    walk->must_be_frame = rule->flags & RULE_HAS_CALLER;
    walk->by_frame_pointer = rule->flags & RULE_FRAME_POINTER;
    return true;
}

static bool may_have_caller(const struct rule *rule, const struct walk *walk)
{
    struct frame frame;
    struct walk trial = *walk;
    trial.code = NULL;
    if (!step_to_caller(rule, &trial))
        return trial.end == STACK_CUT_COPY_LIMIT && rule->cfa.base == REGISTER_SP;
    return walk_step(walk->code, &frame, &trial) != STEP_REJECTED;
}

enum step rule_apply(const struct rule *rule, struct frame *frame, struct walk *walk)
{
    if (rule->flags & RULE_NO_CALL) {
        walk->rejected_at = rule->flags & RULE_AT_DEAD_END ? REJECTED_AT_DEAD_END
                            : rule->flags & RULE_AT_ENTRY  ? REJECTED_AT_ENTRY
                                                           : REJECTED_AT_OTHER;
        return STEP_REJECTED;
    }
    frame->is_hidden = rule->flags & RULE_HIDDEN;
    if (rule->flags & RULE_TRAMPOLINE)
        frame->offset++;
    if ((rule->flags & RULE_AFTER_CLONE) && registers_return_value(&walk->registers) == 0)
        return walk_end(walk, STACK_WHOLE);
    if (rule->flags & RULE_ENDS)
        return walk_end(walk, rule->end);
    if ((rule->flags & RULE_MAY_BE_ENTRY) && walk->code && !walk->made_call &&
        !may_have_caller(rule, walk)) {
        walk->rejected_at = REJECTED_AT_ENTRY_AFTER_CALL;
        return STEP_REJECTED;
    }
    walk->was_switching |= (rule->flags & RULE_SWITCHES) != 0;
    if (step_to_caller(rule, walk) &&
        (!(rule->flags & RULE_RESUMES) || (walk->code && stack_end_is_suspended_frame(walk))))
        return STEP_TO_CALLER;
    /* A switch may have replaced the frame pointer before it left the old stack. */
    if ((rule->flags & RULE_SWITCHES) || (walk->was_switching && rule->cfa.base == REGISTER_FP &&
                                          !(walk->registers.known & REGISTER_BIT(REGISTER_FP))))
        return walk_end(walk, STACK_CUT_SWITCHED);
    /* A guess that fails says nothing about the stack, unless it ran off the copy's end. */
    if ((rule->flags & RULE_FRAME_POINTER) ||
        ((rule->flags & RULE_GUESSED) && walk->end != STACK_CUT_COPY_LIMIT))
        walk->end = STACK_CUT_NO_UNWIND_INFO;
    return STEP_LAST;
}
