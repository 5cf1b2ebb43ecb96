/* Compares a row of an unwind table with the instructions that it covers. A compiler starts a new
 * row after each instruction that changes the rule. In assembly code some are forgotten. */
#include "arch/sysv_rules.h"

#include "arch/x86/decoder.h"

enum {
    MAX_ROW_BYTES = 64 * 1024,
    MAX_PENDING_BRANCHES = 32,
};

/* What the instructions since the row's start have done. */
struct drift {
    int64_t stack_growth;
    uint32_t written; /* of the stack pointer, only what `stack_growth` cannot express */
};

struct sweep {
    struct drift drift;
    size_t count;
    struct branch {
        uint64_t target;
        struct drift drift;
    } pending[MAX_PENDING_BRANCHES];
};

/* The preserved registers whose callers' values the row takes to be still in them. */
static uint32_t unsaved_registers(const struct rule *rule, uint8_t word_size)
{
    uint32_t registers = registers_preserved(word_size);
    for (size_t index = 0; index < rule->count; index++)
        registers &= ~REGISTER_BIT(rule->values[index].target);
    return registers;
}

bool sysv_row_holds_throughout(struct code *code, uint64_t start, uint64_t end,
                               const struct rule *rule)
{
    if (rule->flags || rule->cfa.kind != RULE_VALUE_SUM || end - start > MAX_ROW_BYTES)
        return true;
    uint32_t relied_on = unsaved_registers(rule, code->word_size) | REGISTER_BIT(rule->cfa.base);
    for (struct x86_instruction at = x86_decode(code, start); at.next < end;
         at = x86_decode(code, at.next)) {
        if (at.written & relied_on)
            return false;
    }
    return true;
}

static void add_effect(struct drift *drift, const struct x86_instruction *at, uint8_t word_size)
{
    int64_t growth = x86_adjusts_stack(at)                                   ? -(int64_t)at->amount
                     : at->kind == X86_PUSH                                  ? word_size
                     : at->kind == X86_POP && at->destination != REGISTER_SP ? -word_size
                                                                             : 0;
    drift->stack_growth += growth;
    drift->written |= at->written & ~(growth ? REGISTER_BIT(REGISTER_SP) : 0);
}

/* Moves on to the next instruction in memory, which only a branch may lead to. */
static void advance(struct sweep *sweep, const struct x86_instruction *at, uint64_t end)
{
    bool stays_in_row = at->kind != X86_CALL && at->target >= at->next && at->target < end;
    if (stays_in_row && sweep->count < MAX_PENDING_BRANCHES)
        sweep->pending[sweep->count++] = (struct branch){at->target, sweep->drift};
    /* A jump ahead may enter a loop at its test. */
    if (!x86_falls_through(at) && !stays_in_row)
        sweep->drift = (struct drift){0};
    for (size_t index = sweep->count; index-- > 0;) {
        if (sweep->pending[index].target > at->next)
            continue;
        if (!x86_falls_through(at))
            sweep->drift = sweep->pending[index].drift;
        sweep->pending[index] = sweep->pending[--sweep->count];
    }
}

enum row_verdict sysv_check_row(struct code *code, uint64_t start, uint64_t end, uint64_t address,
                                struct rule *rule)
{
    struct sweep sweep = {0};
    for (struct x86_instruction at = {.next = start}; at.next < address;) {
        at = x86_decode(code, at.next);
        /* Data among the code, or a call that the row starts inside. */
        if (at.next > address)
            return ROW_HOLDS;
        add_effect(&sweep.drift, &at, code->word_size);
        advance(&sweep, &at, end);
    }
    uint32_t lost = sweep.drift.written & unsaved_registers(rule, code->word_size);
    for (; lost; lost &= lost - 1)
        rule_set(rule, __builtin_ctz(lost), RULE_UNKNOWN_VALUE);
    if (sweep.drift.written & REGISTER_BIT(rule->cfa.base))
        return ROW_BASE_OVERWRITTEN;
    if (rule->cfa.base != REGISTER_SP || !sweep.drift.stack_growth)
        return ROW_HOLDS;
    rule->cfa = rule_value_add(rule->cfa, sweep.drift.stack_growth);
    rule->flags |= RULE_GUESSED;
    return ROW_BASE_MOVED;
}
