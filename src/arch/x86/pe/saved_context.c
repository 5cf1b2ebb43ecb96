/* Finds the CONTEXT that Windows pushes before it enters a dispatcher of exceptions or APCs. */
#include "arch/pe_rules.h"

#include "base/compiler.h"

enum {
    MAX_WORDS_BELOW_CONTEXT = 256,
};

/* The layout of the x86 CONTEXT in winnt.h. */
enum {
    CONTEXT_AT_CS = 0xbc,
    CONTEXT_AT_SP = 0xc4,
    CONTEXT_HAS_CONTROL = 0x10001, /* CONTEXT_CONTROL */
    CONTEXT_CHECKED_FLAGS = 0x00ffff81,
};

static const struct {
    enum register_id id;
    int32_t offset;
} saved_registers[] = {
    {REGISTER_IP, 0xb8}, {REGISTER_BX, 0xa4}, {REGISTER_BP, 0xb4},
    {REGISTER_SI, 0xa0}, {REGISTER_DI, 0x9c},
};

/* Gives 0 for what cannot be read. */
static uint32_t read_word(struct target_memory *memory, uint32_t address)
{
    uint32_t word;
    return memory->read(memory, address, &word, sizeof(word)) == MEMORY_OK ? word : 0;
}

static bool is_context(struct target_memory *memory, uint32_t address)
{
    if ((read_word(memory, address) & CONTEXT_CHECKED_FLAGS) != CONTEXT_HAS_CONTROL)
        return false;
    /* The code segment of user mode, on WoW64 or on 32-bit Windows. */
    uint16_t selector = (uint16_t)read_word(memory, address + CONTEXT_AT_CS);
    return (selector == 0x23 || selector == 0x1b) &&
           read_word(memory, address + CONTEXT_AT_SP) > address;
}

bool pe_rules_find_context(const struct registers *registers, struct target_memory *memory,
                           struct rule *rule)
{
    for (int32_t at = 0; at < 4 * MAX_WORDS_BELOW_CONTEXT; at += 4) {
        if (!is_context(memory, (uint32_t)registers->values[REGISTER_SP] + (uint32_t)at))
            continue;
        *rule =
            (struct rule){.flags = RULE_SIGNAL, .cfa = rule_load(REGISTER_SP, at + CONTEXT_AT_SP)};
        for (size_t index = 0; index < COUNT_OF(saved_registers); index++)
            rule_set(rule, saved_registers[index].id,
                     rule_load(REGISTER_SP, at + saved_registers[index].offset));
        return true;
    }
    return false;
}
