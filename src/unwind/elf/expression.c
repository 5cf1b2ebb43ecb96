#include "unwind/elf/expression.h"

#include <dwarf.h>

enum {
    MAX_OPERATIONS = 32,
};

/* The many ways to push a constant become DW_OP_constu, and those for a register DW_OP_bregx. */
struct operation {
    uint32_t code;
    uint32_t base;
    uint64_t operand;
};

struct program {
    struct rule_program program;
    size_t count;
    struct operation operations[MAX_OPERATIONS + 1];
};

static bool combine(uint32_t code, uint64_t left, uint64_t right, uint64_t *result)
{
    switch (code) {
    case DW_OP_plus:
        *result = left + right;
        return true;
    case DW_OP_minus:
        *result = left - right;
        return true;
    case DW_OP_mul:
        *result = left * right;
        return true;
    case DW_OP_and:
        *result = left & right;
        return true;
    case DW_OP_or:
        *result = left | right;
        return true;
    case DW_OP_shl:
        *result = right < 64 ? left << right : 0;
        return true;
    case DW_OP_shr:
        *result = right < 64 ? left >> right : 0;
        return true;
    case DW_OP_ge:
        *result = (int64_t)left >= (int64_t)right;
        return true;
    case DW_OP_lt:
        *result = (int64_t)left < (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* No operation pushes more than one value, so a program cannot overflow this. */
struct operand_stack {
    uint64_t values[MAX_OPERATIONS + 1];
    size_t count;
};

static bool execute(const struct operation *operation, struct walk *walk, uint64_t cfa,
                    struct operand_stack *stack)
{
    const struct registers *registers = &walk->registers;
    uint64_t *next = &stack->values[stack->count];
    switch (operation->code) {
    case DW_OP_constu:
        stack->values[stack->count++] = operation->operand;
        return true;
    case DW_OP_bregx:
        if (operation->base != RULE_BASE_CFA && !(registers->known & REGISTER_BIT(operation->base)))
            return false;
        *next = operation->base == RULE_BASE_CFA ? cfa : registers->values[operation->base];
        stack->values[stack->count++] += operation->operand;
        return true;
    case DW_OP_plus_uconst:
        return stack->count && combine(DW_OP_plus, next[-1], operation->operand, &next[-1]);
    case DW_OP_deref:
        return stack->count && walk_read_word(walk, next[-1], &next[-1]);
    case DW_OP_drop:
        return stack->count-- > 0;
    default:
        return stack->count-- >= 2 && combine(operation->code, next[-2], next[-1], &next[-2]);
    }
}

static bool run(const struct rule_program *base, struct walk *walk, uint64_t cfa, uint64_t *value)
{
    const struct program *program = CONTAINER_OF(base, struct program, program);
    struct operand_stack stack = {0};
    for (size_t index = 0; index < program->count; index++) {
        if (!execute(&program->operations[index], walk, cfa, &stack))
            return false;
    }
    if (!stack.count)
        return false;
    *value = registers_wrap(&walk->registers, stack.values[stack.count - 1]);
    return true;
}

static struct operation push_register(uint8_t word_size, uint64_t number, uint64_t offset)
{
    enum register_id id = registers_from_dwarf(word_size, number);
    /* No operation has the code 0, so a program that reaches it fails. */
    return (struct operation){id == REGISTER_COUNT ? 0 : DW_OP_bregx, id, offset};
}

static struct operation normalise(const Dwarf_Op *from, uint8_t word_size)
{
    if (from->atom >= DW_OP_lit0 && from->atom <= DW_OP_lit31)
        return (struct operation){DW_OP_constu, 0, from->atom - DW_OP_lit0};
    if (from->atom >= DW_OP_const1u && from->atom <= DW_OP_consts)
        return (struct operation){DW_OP_constu, 0, from->number};
    if (from->atom >= DW_OP_breg0 && from->atom <= DW_OP_breg31)
        return push_register(word_size, from->atom - DW_OP_breg0, from->number);
    if (from->atom == DW_OP_bregx)
        return push_register(word_size, from->number, from->number2);
    if (from->atom == DW_OP_regx)
        return push_register(word_size, from->number, 0);
    if (from->atom == DW_OP_call_frame_cfa)
        return (struct operation){DW_OP_bregx, RULE_BASE_CFA, 0};
    return (struct operation){from->atom, 0, from->number};
}

static void append(struct program *program, struct operation operation)
{
    struct operation *last = program->count ? &program->operations[program->count - 1] : NULL;
    if (last && last->code == DW_OP_bregx && operation.code == DW_OP_plus_uconst)
        last->operand += operation.operand;
    else
        program->operations[program->count++] = operation;
}

/* Nearly every program ends with "register + offset", or with a load from there and perhaps a
 * constant to add, and needs nothing before. */
static bool reduce(const struct program *program, struct rule_value *value)
{
    size_t count = program->count;
    const struct operation *last = &program->operations[count - 1];
    /* append() has merged any constant that follows no load. */
    bool adds = count > 2 && last->code == DW_OP_plus_uconst && last->operand <= INT32_MAX;
    count -= adds;
    bool loads = count > 1 && program->operations[count - 1].code == DW_OP_deref;
    const struct operation *sum = &program->operations[count - 1 - loads];
    int32_t offset = (int32_t)sum->operand;
    if (sum->code != DW_OP_bregx || (uint64_t)offset != sum->operand)
        return false;
    *value = loads ? rule_load(sum->base, offset) : rule_sum(sum->base, offset);
    value->addend = adds ? (int32_t)last->operand : 0;
    return true;
}

struct rule_value expression_compile(const Dwarf_Op *operations, size_t count, bool is_address,
                                     uint8_t word_size, struct intern_table *programs)
{
    struct rule_value value = {0};
    if (count && operations[count - 1].atom == DW_OP_stack_value) {
        is_address = false;
        count--;
    }
    if (!count || count > MAX_OPERATIONS)
        return value;
    struct program program = {.program = {run}};
    for (size_t index = 0; index < count; index++)
        append(&program, normalise(&operations[index], word_size));
    if (is_address && operations[0].atom != DW_OP_regx)
        append(&program, (struct operation){.code = DW_OP_deref});
    if (reduce(&program, &value))
        return value;
    size_t size = offsetof(struct program, operations) + program.count * sizeof(struct operation);
    value.kind = RULE_VALUE_PROGRAM;
    value.program = (const void *)intern_get(programs, intern_bytes(programs, &program, size));
    return value;
}
