/* Only the bpf engine copies the red zone below the stack pointer. OpenSSL's SHA-2 code for AVX2
 * keeps a copy of its frame's address there, while its stack pointer moves down a block that its
 * prologue has aligned. The first copy lies at a fixed place in that block. */
#include "arch/sysv_rules.h"

#include "arch/x86/decoder.h"
#include "base/compiler.h"

enum {
    MAX_BYTES_TO_PROLOGUE = 16 * 1024,
    MAX_INSTRUCTIONS_TO_COPY = 16,
    MAX_BLOCK_BYTES = 4096,
};

static bool loads_cfa(const struct rule *rule)
{
    return !rule->flags && rule->cfa.kind == RULE_VALUE_LOAD && rule->cfa.base == REGISTER_SP;
}

/* CFA = *(round_down(SP, size) + offset). The table's constant moves to the rule's other values. */
static void count_from_block(struct rule *rule, uint32_t size, int32_t offset)
{
    int32_t addend = rule->cfa.addend;
    rule->cfa = (struct rule_value){.kind = RULE_VALUE_ALIGNED_LOAD,
                                    .base = REGISTER_SP,
                                    .alignment_bits = (uint8_t)__builtin_ctz(size),
                                    .addend = offset};
    for (struct rule_value *value = rule->values; value < rule->values + rule->count; value++) {
        if (value->kind != RULE_VALUE_PROGRAM && value->base == RULE_BASE_CFA)
            value->offset = (int32_t)((uint32_t)value->offset + (uint32_t)addend);
    }
    rule_set(rule, REGISTER_SP, rule_sum(RULE_BASE_CFA, addend));
}

/* `place` is that of the prologue's `and`. */
static void use_first_copy(struct code *code, struct rule_table *table, uint64_t place,
                           struct rule *rule)
{
    struct cursor mask = code->at(code, place + 3);
    uint32_t size = -cursor_u32(&mask);
    if (!size || size > MAX_BLOCK_BYTES || (size & (size - 1)))
        return;
    int64_t height = 0; /* of the stack pointer in the block */
    struct x86_instruction at = x86_decode(code, place);
    for (int count = 0; count < MAX_INSTRUCTIONS_TO_COPY; count++) {
        at = x86_decode(code, at.next);
        if (x86_adjusts_stack(&at))
            height += at.amount;
        else if (!x86_is_straight(&at) || x86_writes(&at, REGISTER_SP))
            return;
        struct rule first;
        if (table->find(table, at.next, &first) && loads_cfa(&first)) {
            int64_t offset = height + first.cfa.offset;
            if (height > 0 && offset >= height && offset < size &&
                first.cfa.addend == rule->cfa.addend)
                count_from_block(rule, size, (int32_t)offset);
            return;
        }
    }
}

void sysv_avoid_red_zone(struct code_span *span, struct rule_table *table, uint64_t address,
                         struct rule *rule)
{
    if (!loads_cfa(rule) || rule->cfa.offset >= 0 || rule_lists(rule, REGISTER_SP))
        return;
    uint64_t lowest = address - MIN(address - span->start, MAX_BYTES_TO_PROLOGUE);
    for (uint64_t place = address; place-- > lowest;) {
        /* and $-size, %rsp */
        if (span->bytes[place - span->start] == 0x48 &&
            X86_MATCHES(&span->code, place, "\x48\x81\xe4")) {
            use_first_copy(&span->code, table, place, rule);
            return;
        }
    }
}
