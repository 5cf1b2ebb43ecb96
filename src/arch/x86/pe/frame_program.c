/* The language is described in Breakpad's src/processor/postfix_evaluator.h. */
#include "arch/x86/pe/frame_program.h"

#include <stdlib.h>

#include "arch/x86/emulator.h"
#include "base/compiler.h"

enum {
    MAX_STACK_DEPTH = 16,
    MAX_VARIABLES = 48,
    MAX_PROGRAM_SIZE = 4096,
};

/* A constant, or else a formula over the registers. */
struct term {
    struct rule_value value;
    bool is_constant;
    uint32_t constant;
};

struct variable {
    const char *name;
    size_t length;
    struct term term;
};

struct machine {
    struct variable variables[MAX_VARIABLES];
    size_t variable_count;
    struct variable stack[MAX_STACK_DEPTH]; /* a value has no name */
    size_t depth;
};

static const char *const register_names[] = {
    "$eax", "$ecx", "$edx", "$ebx", "$esp", "$ebp", "$esi", "$edi",
};

static struct term constant(uint32_t value)
{
    return (struct term){.is_constant = true, .constant = value};
}

static struct term add(struct term term, uint32_t amount)
{
    return term.is_constant ? constant(term.constant + amount)
                            : (struct term){.value = rule_value_add(term.value, (int32_t)amount)};
}

static struct term combine(char symbol, struct term left, struct term right)
{
    uint32_t amount = right.constant;
    if (!right.is_constant)
        return symbol == '+' && left.is_constant ? add(right, left.constant) : (struct term){0};
    if (symbol == '+' || symbol == '-')
        return add(left, symbol == '+' ? amount : -amount);
    if (symbol == '*' && left.is_constant)
        return constant(left.constant * amount);
    if (symbol != '@' || left.value.kind != RULE_VALUE_SUM || __builtin_popcount(amount) != 1)
        return (struct term){0};
    left.value.kind = RULE_VALUE_ALIGNED_SUM;
    left.value.alignment_bits = (uint8_t)__builtin_ctz(amount);
    return left;
}

static struct variable *find(struct machine *machine, const char *name, size_t length)
{
    for (size_t index = 0; index < machine->variable_count; index++) {
        struct variable *variable = &machine->variables[index];
        if (variable->length == length && !memcmp(variable->name, name, length))
            return variable;
    }
    return NULL;
}

static bool assign(struct machine *machine, const char *name, size_t length, struct term term)
{
    struct variable *variable = find(machine, name, length);
    if (!variable && machine->variable_count < MAX_VARIABLES)
        variable = &machine->variables[machine->variable_count++];
    if (variable)
        *variable = (struct variable){name, length, term};
    return variable;
}

static void define(struct machine *machine, const char *name, struct term term)
{
    assign(machine, name, strlen(name), term);
}

static bool execute(struct machine *machine, const char *token, size_t length)
{
    if (length > 1 || !strchr("+-*/%@^=", *token)) {
        if (machine->depth == MAX_STACK_DEPTH)
            return false;
        struct variable *top = &machine->stack[machine->depth++];
        if (*token == '$' || *token == '.') {
            const struct variable *known = find(machine, token, length);
            *top = known ? *known : (struct variable){.name = token, .length = length};
            return true;
        }
        char *end;
        *top = (struct variable){.term = constant((uint32_t)strtoll(token, &end, 10))};
        return end == token + length;
    }
    if (machine->depth < (*token == '^' ? 1U : 2U))
        return false;
    struct term right = machine->stack[machine->depth - 1].term;
    machine->depth -= *token != '^';
    struct variable *left = &machine->stack[machine->depth - 1];
    if (*token == '=') {
        machine->depth--;
        return left->name && assign(machine, left->name, left->length, right);
    }
    struct term loaded = {.value = rule_value_load(right.value, 0)};
    *left = (struct variable){.term = *token == '^' ? loaded : combine(*token, left->term, right)};
    return true;
}

static struct rule_value result(struct machine *machine, const char *name)
{
    return find(machine, name, strlen(name))->term.value;
}

static void define_inputs(struct machine *machine, const struct frame_program_inputs *inputs)
{
    for (unsigned id = 0; id < COUNT_OF(register_names); id++)
        define(machine, register_names[id], (struct term){.value = rule_sum(id, 0)});
    define(machine, "$eip", (struct term){0});
    define(machine, "$esp", (struct term){.value = inputs->stack_pointer});
    define(machine, ".raSearch", (struct term){.value = inputs->return_address});
    define(machine, ".raSearchStart", (struct term){.value = inputs->return_address});
    define(machine, ".cbLocals", constant(inputs->frame->locals_size));
    define(machine, ".cbSavedRegs", constant(inputs->frame->saved_size));
    define(machine, ".cbParams", constant(inputs->frame->parameters_size));
    define(machine, ".cbCalleeParams", constant(0));
}

bool frame_program_rule(const struct frame_program_inputs *inputs, struct rule *rule)
{
    const char *program = inputs->frame->program;
    struct machine machine = {0};
    define_inputs(&machine, inputs);
    if (strnlen(program, MAX_PROGRAM_SIZE) == MAX_PROGRAM_SIZE)
        return false;
    while (*(program += strspn(program, " "))) {
        /* Some versions of MSVC leave out the space after an assignment. */
        size_t length = *program == '=' ? 1 : strcspn(program, " ");
        if (!execute(&machine, program, length))
            return false;
        program += length;
    }
    struct emulator state;
    emulator_init(&state, 4, X86_ABI_WINDOWS);
    for (unsigned id = 0; id < COUNT_OF(register_names); id++)
        state.registers[id] = result(&machine, register_names[id]);
    state.registers[REGISTER_IP] = result(&machine, "$eip");
    *rule = emulator_rule(&state, 0);
    return !machine.depth && rule->cfa.kind != RULE_VALUE_UNKNOWN &&
           state.registers[REGISTER_IP].kind != RULE_VALUE_UNKNOWN;
}
