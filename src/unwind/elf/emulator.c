#include "unwind/elf/emulator.h"

enum {
    MAX_OFFSET = 1 << 30,
};

static const struct rule_value unknown = {0};

void emulator_init(struct emulator *emulator, uint8_t word_size)
{
    *emulator = (struct emulator){.word_size = word_size};
    for (enum register_id id = 0; id < REGISTER_IP; id++)
        emulator->registers[id] = rule_sum(id, 0);
}

struct rule_value emulator_add(struct rule_value value, int64_t amount)
{
    int32_t *term = value.kind == RULE_VALUE_SUM ? &value.offset : &value.addend;
    if (value.kind == RULE_VALUE_UNKNOWN || amount < -MAX_OFFSET || amount > MAX_OFFSET ||
        llabs(*term + amount) > MAX_OFFSET)
        return unknown;
    *term += (int32_t)amount;
    return value;
}

static size_t find_slot(const struct emulator *emulator, struct rule_value address)
{
    size_t index = 0;
    while (index < emulator->slot_count &&
           (emulator->slots[index].address.base != address.base ||
            emulator->slots[index].address.offset != address.offset))
        index++;
    return index;
}

struct rule_value emulator_load(const struct emulator *emulator, struct rule_value address)
{
    if (address.kind != RULE_VALUE_SUM)
        return unknown;
    size_t index = find_slot(emulator, address);
    return index < emulator->slot_count ? emulator->slots[index].value
                                        : rule_load(address.base, address.offset);
}

static void store(struct emulator *emulator, struct rule_value address, struct rule_value value)
{
    if (!emulator_is_sum(address, REGISTER_SP) && !emulator_is_sum(address, REGISTER_BP) &&
        !emulator_is_sum(address, emulator->registers[REGISTER_SP].base))
        return;
    /* The first slots are the ones that matter, since a prologue saves registers first. */
    size_t index = find_slot(emulator, address);
    if (index == EMULATOR_MAX_SLOTS)
        return;
    emulator->slots[index] = (struct emulated_slot){address, value};
    emulator->slot_count = (uint8_t)MAX(emulator->slot_count, index + 1);
}

/* The tracked register that holds this one, or NULL. */
static struct rule_value *holder_of(struct emulator *emulator, ZydisRegister part)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64)
        return NULL;
    return &emulator->registers[ZydisRegisterGetId(whole)];
}

static struct rule_value address_of(struct emulator *emulator, const ZydisDecodedOperand *operand)
{
    struct rule_value *base = holder_of(emulator, operand->mem.base);
    if (!base || operand->mem.index != ZYDIS_REGISTER_NONE)
        return unknown;
    return emulator_add(*base, operand->mem.disp.value);
}

static struct rule_value read_operand(struct emulator *emulator, const ZydisDecodedOperand *operand)
{
    if (operand->size != emulator->word_size * 8)
        return unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return emulator_load(emulator, address_of(emulator, operand));
    struct rule_value *holder = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                                    ? holder_of(emulator, operand->reg.value)
                                    : NULL;
    return holder ? *holder : unknown;
}

static void write_operand(struct emulator *emulator, const ZydisDecodedOperand *operand,
                          struct rule_value value)
{
    if (operand->size != emulator->word_size * 8)
        value = unknown;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        if (value.kind != RULE_VALUE_UNKNOWN)
            store(emulator, address_of(emulator, operand), value);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        struct rule_value *holder = holder_of(emulator, operand->reg.value);
        if (holder)
            *holder = value;
    }
}

static void push(struct emulator *emulator, struct rule_value value)
{
    struct rule_value *pointer = &emulator->registers[REGISTER_SP];
    *pointer = emulator_add(*pointer, -emulator->word_size);
    store(emulator, *pointer, value);
}

static struct rule_value pop(struct emulator *emulator)
{
    struct rule_value *pointer = &emulator->registers[REGISTER_SP];
    struct rule_value value = emulator_load(emulator, *pointer);
    *pointer = emulator_add(*pointer, emulator->word_size);
    return value;
}

void emulator_clobber(struct emulator *emulator)
{
    uint32_t kept = rule_preserved_registers(emulator->word_size) | REGISTER_BIT(REGISTER_SP);
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        if (!(kept & REGISTER_BIT(id)))
            emulator->registers[id] = unknown;
    }
}

static void add_operand(struct emulator *emulator, const ZydisDecodedOperand *operands, int sign)
{
    bool is_constant = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    struct rule_value value = is_constant ? read_operand(emulator, &operands[0]) : unknown;
    int64_t amount = (int32_t)operands[1].imm.value.s;
    write_operand(emulator, &operands[0], emulator_add(value, sign * amount));
}

void emulator_step(struct emulator *emulator, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(emulator, instruction->decoded.operand_count_visible
                           ? read_operand(emulator, &operands[0])
                           : unknown);
        break;
    case ZYDIS_MNEMONIC_POP:
        write_operand(emulator, &operands[0], pop(emulator));
        break;
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        pop(emulator);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        emulator->registers[REGISTER_SP] = emulator->registers[REGISTER_BP];
        emulator->registers[REGISTER_BP] = pop(emulator);
        break;
    case ZYDIS_MNEMONIC_MOV:
        write_operand(emulator, &operands[0], read_operand(emulator, &operands[1]));
        break;
    case ZYDIS_MNEMONIC_LEA:
        write_operand(emulator, &operands[0], address_of(emulator, &operands[1]));
        break;
    case ZYDIS_MNEMONIC_ADD:
        add_operand(emulator, operands, 1);
        break;
    case ZYDIS_MNEMONIC_SUB:
        add_operand(emulator, operands, -1);
        break;
    case ZYDIS_MNEMONIC_CALL:
        /* i386 code calls its next instruction to learn its own address. */
        if (emulator->word_size == 4 && instruction->target == instruction->next)
            push(emulator, unknown);
        else
            emulator_clobber(emulator);
        break;
    default:
        for (size_t index = 0; index < instruction->decoded.operand_count; index++) {
            if (operands[index].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                write_operand(emulator, &operands[index], unknown);
        }
    }
}
