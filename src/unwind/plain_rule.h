/* The rule of nearly every compiled caller, and a fast way to apply it:
 *
 *   CFA = register + constant
 *   each saved register = *(CFA - constant)
 *
 * The result is that of rule_apply, which tests/unit/walk_reuse_test.c checks. */
#pragma once

#include <string.h>

#include "arch/rule.h"
#include "unwind/unwind.h"

/* How far below the CFA the saved registers reach, for `rule.plain_reach`. 0 if it is not plain. */
static inline uint8_t plain_rule_reach(const struct rule *rule, uint8_t word_size)
{
    if (rule->flags & ~(RULE_GUESSED | RULE_HIDDEN | RULE_HAS_CALLER) ||
        rule->cfa.kind != RULE_VALUE_SUM || rule->cfa.base == RULE_BASE_CFA)
        return 0;
    int32_t lowest = 0;
    bool has_return_address = false;
    for (const struct rule_value *value = rule->values; value < rule->values + rule->count;
         value++) {
        if (value->kind != RULE_VALUE_LOAD || value->base != RULE_BASE_CFA || value->addend ||
            value->target == REGISTER_SP || value->offset > -word_size ||
            value->offset < -UINT8_MAX)
            return 0;
        lowest = value->offset < lowest ? value->offset : lowest;
        has_return_address |= value->target == REGISTER_IP;
    }
    return has_return_address ? (uint8_t)-lowest : 0;
}

static inline uint64_t plain_rule_load(const uint8_t *bytes, uint8_t word_size)
{
    uint64_t wide;
    uint32_t narrow;
    if (word_size == sizeof(wide))
        return *(uint64_t *)memcpy(&wide, bytes, sizeof(wide));
    return *(uint32_t *)memcpy(&narrow, bytes, sizeof(narrow));
}

/* Moves the walk to the caller. If it cannot, it leaves the walk where it is, for rule_apply. It
 * reads `stack` and not the walk's memory; `window` is as for target_memory_view. */
static inline bool plain_rule_apply(const struct rule *rule, struct walk *walk,
                                    struct target_memory *stack, struct stack_segment *window)
{
    struct registers *registers = &walk->registers;
    if (!rule->plain_reach || walk->interrupted ||
        !(registers->known & REGISTER_BIT(rule->cfa.base)))
        return false;
    uint64_t cfa =
        registers_wrap(registers, registers->values[rule->cfa.base] + (uint64_t)rule->cfa.offset);
    const uint8_t *saved =
        target_memory_view(stack, window, cfa - rule->plain_reach, rule->plain_reach);
    if (!saved || cfa <= registers->values[REGISTER_SP])
        return false;
    uint8_t word_size = registers->word_size;
    uint32_t known =
        (registers->known & registers_preserved(word_size)) | REGISTER_BIT(REGISTER_SP);
    for (const struct rule_value *value = rule->values, *end = value + rule->count; value < end;
         value++) {
        registers->values[value->target] =
            plain_rule_load(saved + rule->plain_reach + value->offset, word_size);
        known |= REGISTER_BIT(value->target);
    }
    registers->values[REGISTER_SP] = cfa;
    registers->known = known;
    walk->guessed = rule->flags & RULE_GUESSED;
    walk->by_frame_pointer = false;
    walk->must_be_frame = rule->flags & RULE_HAS_CALLER;
    return true;
}
