#include "arch/x86/emulator.h"

void emulator_init(struct emulator *emulator, uint8_t word_size, enum x86_abi abi)
{
    emulator->word_size = word_size;
    emulator->slot_count = 0;
    emulator->abi = abi;
    for (enum register_id id = 0; id < REGISTER_IP; id++)
        emulator->registers[id] = rule_sum(id, 0);
    emulator->registers[REGISTER_IP] = RULE_UNKNOWN_VALUE;
}

struct rule_value emulator_value(const struct emulator *emulator, unsigned id)
{
    return id < REGISTER_COUNT ? emulator->registers[id] : RULE_UNKNOWN_VALUE;
}

/* Returns `slot_count` if nothing was stored there. */
static size_t find_slot(const struct emulator *emulator, struct rule_value address)
{
    size_t index = 0;
    while (index < emulator->slot_count && (emulator->slots[index].base != address.base ||
                                            emulator->slots[index].offset != address.offset))
        index++;
    return index;
}

struct rule_value emulator_load(const struct emulator *emulator, struct rule_value address)
{
    if (address.kind != RULE_VALUE_SUM)
        return RULE_UNKNOWN_VALUE;
    size_t index = find_slot(emulator, address);
    if (index < emulator->slot_count)
        return emulator->slots[index].value;
    if (emulator->abi == X86_ABI_WINDOWS && emulator_is_below_stack(address))
        return RULE_UNKNOWN_VALUE;
    return rule_load(address.base, address.offset);
}

static void store(struct emulator *emulator, struct rule_value address, struct rule_value value)
{
    if (!rule_value_is_sum(address, REGISTER_SP) && !rule_value_is_sum(address, REGISTER_BP) &&
        !rule_value_is_sum(address, emulator->registers[REGISTER_SP].base))
        return;
    size_t index = find_slot(emulator, address);
    if (index == emulator->slot_count) {
        /* The first slots are the ones that matter, since a prologue saves registers first. */
        if (index == EMULATOR_MAX_SLOTS || value.kind == RULE_VALUE_UNKNOWN)
            return;
        emulator->slot_count++;
    }
    emulator->slots[index] = (struct emulated_slot){address.base, address.offset, value};
}

const struct emulated_slot *emulator_find_saved(const struct emulator *emulator,
                                                enum register_id id)
{
    for (size_t index = 0; index < emulator->slot_count; index++) {
        const struct emulated_slot *slot = &emulator->slots[index];
        if (slot->base == REGISTER_SP && rule_value_is_sum(slot->value, id) && !slot->value.offset)
            return slot;
    }
    return NULL;
}

void emulator_adjust_stack(struct emulator *emulator, int64_t amount)
{
    emulator->registers[REGISTER_SP] = rule_value_add(emulator->registers[REGISTER_SP], amount);
}

struct rule_value emulator_pop(struct emulator *emulator, unsigned id)
{
    struct rule_value value = emulator_load(emulator, emulator->registers[REGISTER_SP]);
    emulator_adjust_stack(emulator, emulator->word_size);
    if (id < REGISTER_COUNT)
        emulator->registers[id] = value;
    return value;
}

static uint32_t preserved_registers(const struct emulator *emulator)
{
    uint32_t windows = REGISTER_BIT(REGISTER_SI) | REGISTER_BIT(REGISTER_DI);
    return registers_preserved(emulator->word_size) |
           (emulator->abi == X86_ABI_WINDOWS ? windows : 0);
}

bool emulator_preserves(const struct emulator *emulator, enum register_id id)
{
    return preserved_registers(emulator) & REGISTER_BIT(id);
}

static void forget(struct emulator *emulator, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        emulator->registers[__builtin_ctz(registers)] = RULE_UNKNOWN_VALUE;
}

void emulator_clobber(struct emulator *emulator)
{
    forget(emulator, REGISTERS_ALL & ~preserved_registers(emulator) & ~REGISTER_BIT(REGISTER_SP));
}

void emulator_forget_arguments(struct emulator *emulator)
{
    uint8_t kept = 0;
    for (size_t index = 0; index < emulator->slot_count; index++) {
        struct rule_value value = emulator->slots[index].value;
        if (value.kind == RULE_VALUE_SUM && !value.offset &&
            emulator_preserves(emulator, value.base))
            emulator->slots[kept++] = emulator->slots[index];
    }
    emulator->slot_count = kept;
}

static struct rule_value operand_address(const struct emulator *emulator,
                                         const struct x86_instruction *instruction)
{
    return rule_value_add(emulator_value(emulator, instruction->base), instruction->amount);
}

void emulator_step(struct emulator *emulator, const struct x86_instruction *instruction)
{
    struct rule_value *registers = emulator->registers;
    struct rule_value value = emulator_value(emulator, instruction->source);
    switch (instruction->kind) {
    case X86_PUSH:
        if (instruction->base != X86_NO_REGISTER)
            value = emulator_load(emulator, operand_address(emulator, instruction));
        emulator_adjust_stack(emulator, -emulator->word_size);
        store(emulator, registers[REGISTER_SP], value);
        break;
    case X86_POP:
        value = emulator_pop(emulator, instruction->destination);
        store(emulator, operand_address(emulator, instruction), value);
        break;
    case X86_SUM:
        registers[instruction->destination] = rule_value_add(value, instruction->amount);
        break;
    case X86_LOAD:
        registers[instruction->destination] =
            emulator_load(emulator, operand_address(emulator, instruction));
        break;
    case X86_STORE:
        store(emulator, operand_address(emulator, instruction), value);
        break;
    case X86_LEAVE:
        registers[REGISTER_SP] = registers[REGISTER_BP];
        emulator_pop(emulator, REGISTER_BP);
        break;
    case X86_CALL:
        emulator_clobber(emulator);
        break;
    default:
        forget(emulator, instruction->written);
    }
}

struct rule emulator_rule(const struct emulator *emulator, uint8_t flags)
{
    struct rule rule = {.flags = flags, .cfa = emulator->registers[REGISTER_SP]};
    rule_set(&rule, REGISTER_IP, emulator->registers[REGISTER_IP]);
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        struct rule_value value = emulator->registers[id];
        bool is_implied = rule_value_is_sum(value, id) && !value.offset &&
                          (registers_preserved(emulator->word_size) & REGISTER_BIT(id));
        if (emulator_preserves(emulator, id) && !is_implied)
            rule_set(&rule, id, value);
    }
    return rule;
}

struct rule emulator_return(struct emulator *emulator, uint8_t flags)
{
    emulator_adjust_stack(emulator, emulator->word_size);
    emulator->registers[REGISTER_IP] = rule_load(RULE_BASE_CFA, -emulator->word_size);
    return emulator_rule(emulator, flags);
}

bool emulator_leave(struct emulator *emulator, const struct x86_instruction *previous,
                    uint8_t flags, struct rule *rule)
{
    struct rule_value *pointer = &emulator->registers[REGISTER_SP];
    bool was_pushed = previous->kind == X86_PUSH && previous->source != X86_NO_REGISTER;
    struct rule_value address =
        was_pushed ? emulator_value(emulator, previous->source) : emulator_load(emulator, *pointer);
    bool is_from_stack = address.kind == RULE_VALUE_LOAD && !address.addend &&
                         (address.base == REGISTER_SP || address.base == REGISTER_BP);
    /* In these two cases, the word that the call pushed is gone already. */
    bool is_in_register = was_pushed && rule_value_is_sum(address, previous->source) &&
                          !address.offset && !emulator_preserves(emulator, previous->source);
    bool is_in_callers_frame = was_pushed && is_from_stack &&
                               rule_value_is_sum(*pointer, address.base) &&
                               pointer->offset < address.offset;
    if (is_in_register || is_in_callers_frame) {
        *pointer = is_in_register ? rule_sum(REGISTER_SP, 0)
                                  : rule_value_add(*pointer, emulator->word_size);
        emulator->registers[REGISTER_IP] = address;
        *rule = emulator_rule(emulator, flags);
        return true;
    }
    if (is_from_stack)
        *pointer = rule_sum(address.base, address.offset);
    bool is_below_stack = emulator_is_below_stack(*pointer);
    *rule = emulator_return(emulator, flags);
    return rule->cfa.kind != RULE_VALUE_UNKNOWN && !is_below_stack;
}
