#include "unwind/pe/frame_program.h"

#include "arch/registers.h"
#include "unwind/pe/frame_state.h"

enum {
    MAX_DEPTH = 16,
    MAX_VARIABLES = 48,
    MAX_PROGRAM_SIZE = 4096,
};

/* value, rounded down to `alignment`, plus offset; and if `loads`, the word there. It is a rule
 * program only while it has an alignment. A constant is an offset alone. */
struct term {
    struct rule_program program;
    struct rule_value value;
    uint32_t alignment;
    int32_t offset;
    uint32_t loads;
    uint32_t is_constant;
};

struct variable {
    const char *name;
    size_t length;
    struct term term;
};

struct machine {
    struct variable variables[MAX_VARIABLES];
    size_t variable_count;
    struct variable stack[MAX_DEPTH]; /* a value has no name */
    size_t depth;
};

static const char *const register_names[] = {
    "$eax", "$ecx", "$edx", "$ebx", "$esp", "$ebp", "$esi", "$edi",
};

static bool run_aligned(const struct rule_program *program, struct walk *walk, uint64_t cfa,
                        uint64_t *value)
{
    (void)cfa;
    const struct term *term = CONTAINER_OF(program, struct term, program);
    uint32_t sum =
        (uint32_t)walk->registers.values[term->value.base] + (uint32_t)term->value.offset;
    *value = (uint32_t)((sum & -term->alignment) + (uint32_t)term->offset);
    return (walk->registers.known & REGISTER_BIT(term->value.base)) &&
           (!term->loads || walk_read_word(walk, *value, value));
}

static struct term constant(uint32_t value)
{
    return (struct term){.is_constant = true, .offset = (int32_t)value};
}

static struct term add(struct term term, uint32_t amount)
{
    if (term.loads)
        return (struct term){0};
    if (term.is_constant || term.alignment)
        term.offset = (int32_t)((uint32_t)term.offset + amount);
    else
        term.value = frame_state_add(term.value, (int32_t)amount);
    return term;
}

static struct term dereference(struct term term)
{
    if (!term.alignment)
        return (struct term){.value = frame_state_load(term.value, 0)};
    return term.loads++ ? (struct term){0} : term;
}

static struct term combine(char symbol, struct term left, struct term right)
{
    uint32_t amount = (uint32_t)right.offset;
    if (!right.is_constant)
        return symbol == '+' && left.is_constant ? add(right, (uint32_t)left.offset)
                                                 : (struct term){0};
    if (symbol == '+' || symbol == '-')
        return add(left, symbol == '+' ? amount : -amount);
    if (symbol == '*' && left.is_constant)
        return constant((uint32_t)left.offset * amount);
    if (symbol == '@' && left.value.kind == RULE_VALUE_SUM && !left.alignment &&
        __builtin_popcount(amount) == 1)
        return (struct term){.program = {run_aligned}, .value = left.value, .alignment = amount};
    return (struct term){0};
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
        if (machine->depth == MAX_DEPTH)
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
    *left = (struct variable){.term = *token == '^' ? dereference(right)
                                                    : combine(*token, left->term, right)};
    return true;
}

static struct rule_value result(struct machine *machine, const char *name,
                                struct intern_table *storage)
{
    const struct term *term = &find(machine, name, strlen(name))->term;
    if (!term->alignment)
        return term->value;
    const void *copy = intern_get(storage, intern_bytes(storage, term, sizeof(*term)));
    return (struct rule_value){.kind = RULE_VALUE_PROGRAM, .program = copy};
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

bool frame_program_rule(const char *program, const struct frame_program_inputs *inputs,
                        struct intern_table *storage, struct rule *rule)
{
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
    struct frame_state state = frame_state_now(4);
    for (unsigned id = 0; id < COUNT_OF(register_names); id++)
        state.registers[id] = result(&machine, register_names[id], storage);
    state.registers[REGISTER_IP] = result(&machine, "$eip", storage);
    *rule = frame_state_rule(&state, 0);
    return !machine.depth && rule->cfa.kind != RULE_VALUE_UNKNOWN &&
           state.registers[REGISTER_IP].kind != RULE_VALUE_UNKNOWN;
}
