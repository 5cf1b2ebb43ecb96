#include "unwind/elf/inference.h"

#include "arch/registers.h"
#include "base/map.h"
#include "unwind/elf/emulator.h"

enum {
    INSTRUCTION_BUDGET = 20000,
    MAX_WAITING_PATHS = 128,
    MAX_CALLS_CHECKED = 16,
    PROLOGUE_REACH = 4096, /* how far back the function's start is looked for */
    STACK_ALIGNMENT = 16,
    SLOT_PUSH_LENGTH = 6,
    TRAP_REACH = 4, /* in instructions */
};

struct call_site {
    struct rule_value stack_pointer;
    uint64_t target;
};

/* One way through the code. */
struct path {
    uint64_t address;
    struct emulator emulator;
    struct call_site calls[MAX_CALLS_CHECKED];
    size_t call_count;
    bool has_read_table; /* then a computed jump is a switch, and otherwise a tail call */
};

/* A walk over every path from some starting points. */
struct search {
    const struct code *code;
    unsigned *budget;
    uint64_t goal; /* the address to reach from the function's start, or 0 to reach a return */
    bool met_switch;
    ARRAY(struct path) waiting;
    struct map visited;
};

static void search_deinit(struct search *search)
{
    array_deinit(&search->waiting);
    map_deinit(&search->visited);
}

static struct path path_from(const struct search *search, uint64_t address)
{
    struct path path = {.address = address};
    emulator_init(&path.emulator, search->code->word_size);
    return path;
}

/* Whether the function can return, and runs no code but what it calls directly. A compiler that
 * sees this knows that it needs no alignment, and may call it without. */
static bool is_self_contained(const struct search *search, uint64_t function)
{
    CLEANUP(map_deinit) struct map visited = {0};
    AUTO_ARRAY ARRAY(uint64_t) waiting = {0};
    bool returns = false;
    array_push(&waiting, function);
    while (waiting.count) {
        uint64_t address = waiting.items[--waiting.count];
        if (map_get(&visited, address, 0))
            continue;
        map_put(&visited, address, 0, true);
        struct instruction at;
        if (!address || !*search->budget || !code_decode(search->code, address, &at))
            return false;
        --*search->budget;
        returns |= at.flow == FLOW_RETURN;
        if (at.flow == FLOW_NEXT || at.flow == FLOW_BRANCH || at.flow == FLOW_CALL)
            array_push(&waiting, at.next);
        if (at.flow != FLOW_NEXT && at.flow != FLOW_RETURN)
            array_push(&waiting, at.target);
    }
    return returns;
}

static bool is_plausible(const struct search *search, struct call_site call, struct rule_value cfa)
{
    bool comparable = cfa.kind == RULE_VALUE_SUM && emulator_is_sum(call.stack_pointer, cfa.base);
    return !comparable ||
           ((int64_t)cfa.offset - call.stack_pointer.offset) % STACK_ALIGNMENT == 0 ||
           is_self_contained(search, call.target);
}

/* Where the call put the return address. Code that drops its caller's arguments, as V8's does,
 * moves it up the stack before it returns. */
static struct rule_value return_slot(const struct emulator *emulator)
{
    struct rule_value pointer = emulator->registers[REGISTER_SP];
    struct rule_value address = emulator_load(emulator, pointer);
    bool is_from_stack = address.kind == RULE_VALUE_LOAD && !address.addend &&
                         (address.base == REGISTER_SP || address.base == REGISTER_BP);
    return is_from_stack ? rule_sum(address.base, address.offset) : pointer;
}

/* The path began at the sampled instruction and stands at a return. */
static bool rule_at_return(const struct search *search, const struct path *path, struct rule *rule)
{
    const struct emulator *emulator = &path->emulator;
    struct rule_value pointer = return_slot(emulator);
    *rule = (struct rule){.flags = RULE_GUESSED, .cfa = emulator_add(pointer, emulator->word_size)};
    if (rule->cfa.kind == RULE_VALUE_UNKNOWN ||
        (emulator_is_sum(pointer, REGISTER_SP) && pointer.offset < 0))
        return false;
    for (size_t index = 0; index < path->call_count; index++) {
        if (!is_plausible(search, path->calls[index], rule->cfa))
            return false;
    }
    rule_set(rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -emulator->word_size));
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        if (rule_preserved_registers(emulator->word_size) & REGISTER_BIT(id))
            rule_set(rule, id, emulator->registers[id]);
    }
    return true;
}

/* Where the value that a register had on entry is now. */
static struct rule_value entry_value(const struct emulator *emulator, enum register_id id)
{
    for (size_t index = 0; index < emulator->slot_count; index++) {
        const struct emulated_slot *slot = &emulator->slots[index];
        if (emulator_is_sum(slot->value, id) && slot->value.offset == 0 &&
            emulator_is_sum(slot->address, REGISTER_SP))
            return rule_load(RULE_BASE_CFA, slot->address.offset - emulator->word_size);
    }
    struct rule_value now = emulator->registers[id];
    return emulator_is_sum(now, id) && now.offset == 0 ? now : (struct rule_value){0};
}

/* The path began at the function's start and stands at the sampled instruction. */
static bool rule_at_goal(const struct path *path, struct rule *rule)
{
    const struct emulator *emulator = &path->emulator;
    enum register_id anchor =
        emulator_is_sum(emulator->registers[REGISTER_SP], REGISTER_SP) ? REGISTER_SP : REGISTER_BP;
    if (!emulator_is_sum(emulator->registers[anchor], REGISTER_SP))
        return false;
    *rule = (struct rule){
        .flags = RULE_GUESSED,
        .cfa = rule_sum(anchor, emulator->word_size - emulator->registers[anchor].offset),
    };
    /* An x86-64 function that has aligned its stack for one call keeps it so for the next. */
    if (emulator->word_size == 8 && anchor == REGISTER_SP && path->call_count &&
        (rule->cfa.offset + path->calls[0].stack_pointer.offset - 8) % STACK_ALIGNMENT != 0)
        return false;
    rule_set(rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -emulator->word_size));
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        if (rule_preserved_registers(emulator->word_size) & REGISTER_BIT(id))
            rule_set(rule, id, entry_value(emulator, id));
    }
    return true;
}

static void put_aside(struct search *search, const struct path *path, uint64_t address)
{
    if (search->waiting.count == MAX_WAITING_PATHS)
        return;
    array_push(&search->waiting, *path);
    search->waiting.items[search->waiting.count - 1].address = address;
}

/* Takes the waiting path that has crossed the fewest calls, since it is the surest. */
static struct path take_next(struct search *search)
{
    struct path *best = search->waiting.items;
    array_each (path, &search->waiting) {
        if (path->call_count <= best->call_count)
            best = path;
    }
    struct path taken = *best;
    *best = search->waiting.items[--search->waiting.count];
    return taken;
}

/* As musl's __stack_chk_fail does. What follows a call to it is another function. */
static bool traps_at_once(const struct code *code, uint64_t function)
{
    struct instruction at = {.flow = FLOW_NEXT, .next = function};
    for (int count = 0; count < TRAP_REACH && at.flow == FLOW_NEXT; count++) {
        if (!code_decode(code, at.next, &at))
            return false;
    }
    return at.flow == FLOW_TRAP;
}

static void cross_call(struct search *search, struct path *path, const struct instruction *call)
{
    if (call->target && traps_at_once(search->code, call->target))
        return;
    struct call_site site = {path->emulator.registers[REGISTER_SP], call->target};
    /* From the function's start the frame's base is known, and so the call is judged at once. */
    if (search->goal && !is_plausible(search, site, rule_sum(REGISTER_SP, search->code->word_size)))
        return;
    if (path->call_count < MAX_CALLS_CHECKED)
        path->calls[path->call_count++] = site;
    else /* the last one stands for the rest, and must be aligned */
        path->calls[MAX_CALLS_CHECKED - 1] = (struct call_site){site.stack_pointer, 0};
    emulator_step(&path->emulator, call);
    put_aside(search, path, call->next);
}

/* The first entry of a PLT pushes a slot and jumps to the loader, which takes two words away. */
static void drop_resolver_arguments(const struct code *code, struct path *path)
{
    struct instruction before;
    struct rule_value *pointer = &path->emulator.registers[REGISTER_SP];
    if (code_decode(code, path->address - SLOT_PUSH_LENGTH, &before) &&
        before.next == path->address && before.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH &&
        before.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        *pointer = emulator_add(*pointer, 2L * code->word_size);
}

static bool reads_table(const struct instruction *instruction)
{
    for (size_t index = 0; index < instruction->decoded.operand_count_visible; index++) {
        const ZydisDecodedOperand *operand = &instruction->operands[index];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.scale >= 4)
            return true;
    }
    return false;
}

static bool is_worth_following(struct search *search, const struct path *path)
{
    struct rule_value pointer = path->emulator.registers[REGISTER_SP];
    bool is_relative = emulator_is_sum(pointer, REGISTER_SP);
    uint64_t depth = is_relative ? (uint32_t)pointer.offset : UINT64_MAX;
    if (!*search->budget || map_get(&search->visited, path->address, depth))
        return false;
    /* Code that pops more than it pushed did not begin at a function's start. */
    if (search->goal && is_relative && pointer.offset > 0)
        return false;
    --*search->budget;
    map_put(&search->visited, path->address, depth, true);
    return true;
}

static bool follow(struct search *search, struct path *path, struct rule *rule)
{
    struct instruction at;
    while (is_worth_following(search, path)) {
        if (path->address == search->goal)
            return rule_at_goal(path, rule);
        if (!code_decode(search->code, path->address, &at))
            return false;
        path->has_read_table |= reads_table(&at);
        bool only_pushes =
            at.flow == FLOW_CALL && search->code->word_size == 4 && at.target == at.next;
        switch (only_pushes ? FLOW_NEXT : at.flow) {
        case FLOW_BRANCH:
            put_aside(search, path, at.target);
            break;
        case FLOW_NEXT:
        case FLOW_JUMP:
            break;
        case FLOW_CALL:
            cross_call(search, path, &at);
            return false;
        case FLOW_TAIL_CALL:
            drop_resolver_arguments(search->code, path);
            return !search->goal && rule_at_return(search, path, rule);
        case FLOW_RETURN:
            return !search->goal && rule_at_return(search, path, rule);
        case FLOW_COMPUTED_JUMP:
            search->met_switch |= path->has_read_table;
            return false;
        case FLOW_TRAP:
            return false;
        }
        emulator_step(&path->emulator, &at);
        path->address = at.flow == FLOW_JUMP ? at.target : at.next;
    }
    return false;
}

static bool search_from(struct search *search, struct path path, struct rule *rule)
{
    put_aside(search, &path, path.address);
    while (search->waiting.count) {
        path = take_next(search);
        if (follow(search, &path, rule))
            return true;
    }
    return false;
}

static bool clears_frame_pointer(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_XOR &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value &&
           (operands[0].reg.value == ZYDIS_REGISTER_EBP ||
            operands[0].reg.value == ZYDIS_REGISTER_RBP);
}

/* For a function that never returns. Whatever follows the end of some code may be its start, and
 * the earliest start that leads to the goal is the true one: the later ones lie inside it. */
static bool search_from_starts(struct search *search, bool is_interrupted, struct rule *rule)
{
    const struct code *code = search->code;
    uint64_t address = search->goal - MIN(search->goal - code->start, PROLOGUE_REACH);
    bool may_start = address == code->start;
    bool is_outermost = false;
    /* A sweep that starts inside an instruction falls into step within a few more. */
    for (struct instruction at; address < search->goal; address = at.next) {
        if (may_start && search_from(search, path_from(search, address), rule))
            return true;
        if (!code_decode(code, address, &at))
            at = (struct instruction){.flow = FLOW_TRAP, .next = address + 1};
        may_start = at.flow != FLOW_NEXT && at.flow != FLOW_BRANCH;
        /* The ABI has the first code of a thread clear the frame pointer before it calls. */
        is_outermost = clears_frame_pointer(&at) ||
                       (is_outermost && (at.flow == FLOW_NEXT || at.next == search->goal));
    }
    if (may_start && is_interrupted && address == search->goal)
        return search_from(search, path_from(search, address), rule);
    *rule = rule_ending(STACK_WHOLE);
    return is_outermost && address == search->goal && *search->budget;
}

bool inference_find_rule(const struct code *code, uint64_t address, bool interrupted,
                         struct rule *rule)
{
    unsigned budget = INSTRUCTION_BUDGET;
    CLEANUP(search_deinit) struct search onward = {.code = code, .budget = &budget};
    struct path path = path_from(&onward, address);
    if (!interrupted) {
        path.calls[0].stack_pointer = rule_sum(REGISTER_SP, 0);
        path.call_count = code_follows_call(code, address, &path.calls[0].target);
        emulator_clobber(&path.emulator);
    }
    if (search_from(&onward, path, rule))
        return true;

    budget = INSTRUCTION_BUDGET;
    CLEANUP(search_deinit) struct search back = {.code = code, .budget = &budget, .goal = address};
    if (!search_from_starts(&back, interrupted, rule))
        return false;
    /* A case of a switch looks like the start of a function without a frame. */
    bool has_frame = !(rule->flags & RULE_ENDS) && rule->cfa.offset != code->word_size;
    return has_frame || !onward.met_switch;
}

bool inference_follow_from(const struct code *code, uint64_t start, uint64_t address,
                           struct rule *rule)
{
    unsigned budget = INSTRUCTION_BUDGET;
    CLEANUP(search_deinit)
    struct search search = {.code = code, .budget = &budget, .goal = address};
    return search_from(&search, path_from(&search, start), rule);
}
