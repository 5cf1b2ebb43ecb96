/* Finds rules for code that has no unwind table, such as musl's, by emulating it: from the address
 * to a return, or else from the function's start to the address.
 *
 * The hard part is a call that never returns, since the next bytes then belong to another function.
 * The ABI gives it away: the stack is 16-byte aligned at every call, and a path that has strayed
 * into another function is one word off. */
#include "arch/sysv_rules.h"

#include "arch/x86/path_queue.h"
#include "arch/x86/sysv/straight_run.h"
#include "base/map.h"

enum {
    INSTRUCTION_BUDGET = 20000,
    MAX_QUEUED_PATHS = 128,
    MAX_BYTES_TO_START = 4096, /* how far back the function's start is searched for */
    MAX_BYTES_OF_SHORT_FUNCTION = 384,
    MAX_BYTES_TO_FRAME_PUSH = 16 * 1024,
    MAX_INSTRUCTIONS_TO_TRAP = 4,
    STACK_ALIGNMENT = 16,
    PUSH_EBP = 0x55,
};

/* A walk over every path from some starting points. */
struct search {
    struct code *code;
    uint64_t goal; /* the address to reach from the function's start, or 0 to reach a return */
    unsigned budget;
    bool is_short; /* the function makes few calls, so a path that makes many is in a false loop */
    bool has_seen_switch;
    bool has_seen_undefined; /* an instruction that the decoder does not know, before any call */
    struct path_queue queue;
    struct map visited;
};

static struct search search_for(struct code *code, uint64_t goal)
{
    return (struct search){code, goal, INSTRUCTION_BUDGET, .queue.limit = MAX_QUEUED_PATHS};
}

static void search_deinit(struct search *search)
{
    path_queue_deinit(&search->queue);
    map_deinit(&search->visited);
}

static struct path path_from(const struct search *search, uint64_t address)
{
    struct path path = {.address = address};
    emulator_init(&path.emulator, search->code->word_size, X86_ABI_SYSV);
    return path;
}

/* Whether the function can return, and runs no code but what it calls directly. A compiler that
 * sees this knows that it needs no alignment, and may call it without. It must
 * also write none of the registers in `spared`. */
static bool is_self_contained(struct search *search, uint64_t function, uint32_t spared)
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
        if (!address || !search->budget)
            return false;
        search->budget--;
        struct x86_instruction at = x86_decode(search->code, address);
        if (at.written & spared)
            return false;
        returns |= at.kind == X86_RETURN;
        if (x86_falls_through(&at))
            array_push(&waiting, at.next);
        if (!x86_is_straight(&at) && at.kind != X86_RETURN)
            array_push(&waiting, at.target);
    }
    return returns;
}

static bool is_plausible(struct search *search, struct path_call call, struct rule_value cfa)
{
    bool comparable = cfa.kind == RULE_VALUE_SUM && rule_value_is_sum(call.stack_pointer, cfa.base);
    return !comparable ||
           ((int64_t)cfa.offset - call.stack_pointer.offset) % STACK_ALIGNMENT == 0 ||
           is_self_contained(search, call.target, 0);
}

bool sysv_call_leaves_alone(struct code *code, uint64_t address, enum register_id id)
{
    CLEANUP(search_deinit) struct search search = search_for(code, 0);
    uint64_t callee;
    return code_follows_call(code, address, &callee) &&
           is_self_contained(&search, callee, REGISTER_BIT(id));
}

/* The path began at the sampled instruction and stands at a return. */
static bool rule_at_return(struct search *search, struct path *path, struct rule *rule)
{
    if (!emulator_leave(&path->emulator, &path->previous, RULE_GUESSED, rule))
        return false;
    for (size_t index = 0; index < path->call_count; index++) {
        if (!is_plausible(search, path->calls[index], rule->cfa))
            return false;
    }
    return true;
}

/* Where the value that a register had on entry is now. */
static struct rule_value entry_value(const struct emulator *emulator, enum register_id id)
{
    const struct emulated_slot *slot = emulator_find_saved(emulator, id);
    if (slot)
        return rule_load(RULE_BASE_CFA, slot->offset - emulator->word_size);
    struct rule_value now = emulator->registers[id];
    return rule_value_is_sum(now, id) && now.offset == 0 ? now : RULE_UNKNOWN_VALUE;
}

/* The path began at the function's start and stands at the sampled instruction. */
static bool rule_at_goal(const struct path *path, struct rule *rule)
{
    const struct emulator *emulator = &path->emulator;
    enum register_id anchor = rule_value_is_sum(emulator->registers[REGISTER_SP], REGISTER_SP)
                                  ? REGISTER_SP
                                  : REGISTER_BP;
    if (!rule_value_is_sum(emulator->registers[anchor], REGISTER_SP))
        return false;
    *rule = (struct rule){
        .flags = RULE_GUESSED,
        .cfa = rule_sum(anchor, emulator->word_size - emulator->registers[anchor].offset),
    };
    /* An x86-64 function that has aligned its stack for one call keeps it so for the next. */
    if (emulator->word_size == 8 && anchor == REGISTER_SP && path->call_count &&
        ((int64_t)rule->cfa.offset + path->calls[0].stack_pointer.offset - 8) % STACK_ALIGNMENT)
        return false;
    rule_set(rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -emulator->word_size));
    for (enum register_id id = 0; id < REGISTER_IP; id++) {
        if (emulator_preserves(emulator, id))
            rule_set(rule, id, entry_value(emulator, id));
    }
    return true;
}

/* As musl's __stack_chk_fail does. What follows a call to it is another function. */
static bool traps_at_once(struct code *code, uint64_t function)
{
    struct x86_instruction at = {.next = function};
    for (int count = 0; count < MAX_INSTRUCTIONS_TO_TRAP && x86_is_straight(&at); count++)
        at = x86_decode(code, at.next);
    return at.kind == X86_TRAP && !(at.traits & X86_INVALID);
}

/* The path that has crossed the fewest calls is the most reliable. */
static void add_call(struct path *path, uint64_t target)
{
    struct rule_value pointer = path->emulator.registers[REGISTER_SP];
    if (path->call_count < PATH_MAX_CALLS)
        path->calls[path->call_count++] = (struct path_call){pointer, target};
    else /* the last one stands for the rest, and must be aligned */
        path->calls[PATH_MAX_CALLS - 1] = (struct path_call){pointer, 0};
    path->cost = (unsigned)path->call_count;
}

static void cross_call(struct search *search, struct path *path, const struct x86_instruction *call)
{
    if ((call->target && traps_at_once(search->code, call->target)) ||
        (search->is_short && path->call_count == PATH_MAX_CALLS))
        return;
    struct path_call site = {path->emulator.registers[REGISTER_SP], call->target};
    /* From the function's start the frame's base is known, and so the call is checked at once. */
    if (search->goal && !is_plausible(search, site, rule_sum(REGISTER_SP, search->code->word_size)))
        return;
    add_call(path, call->target);
    emulator_step(&path->emulator, call);
    path_queue_add(&search->queue, path, call->next);
}

/* The first entry of a PLT pushes a slot and jumps to the loader, which takes two words away. */
static void drop_resolver_arguments(struct code *code, struct path *path)
{
    /* push slot, or push slot(%ebx) */
    if (X86_MATCHES(code, path->address - 6, "\xff\x35") ||
        X86_MATCHES(code, path->address - 6, "\xff\xb3"))
        emulator_adjust_stack(&path->emulator, 2L * code->word_size);
}

/* False if the path has been here with the same stack depth, or cannot be right. */
static bool visit(struct search *search, const struct path *path)
{
    struct rule_value pointer = path->emulator.registers[REGISTER_SP];
    bool is_relative = rule_value_is_sum(pointer, REGISTER_SP);
    uint64_t depth = is_relative ? (uint32_t)pointer.offset : UINT64_MAX;
    if (!search->budget || map_get(&search->visited, path->address, depth))
        return false;
    /* Code that pops more than it pushed did not begin at a function's start. */
    if (search->goal && is_relative && pointer.offset > 0)
        return false;
    search->budget--;
    map_put(&search->visited, path->address, depth, true);
    return true;
}

/* Whether the path has saved its context and now loads another's, whose stack says nothing of it.
 */
static bool switches_stack(struct path *path, const struct x86_instruction *at)
{
    path->has_saved_context |=
        at->kind == X86_STORE && at->source == REGISTER_SP &&
        !x86_is_frame_register(emulator_value(&path->emulator, at->base).base);
    return path->has_saved_context && x86_loads_foreign_stack(at);
}

static bool follow(struct search *search, struct path *path, struct rule *rule)
{
    while (visit(search, path)) {
        if (path->address == search->goal)
            return rule_at_goal(path, rule);
        struct x86_instruction at = x86_decode(search->code, path->address);
        if (switches_stack(path, &at))
            return false;
        path->has_read_table |= (at.traits & X86_READS_TABLE) != 0;
        if (at.traits & X86_THROUGH_GOT) {
            drop_resolver_arguments(search->code, path);
            at.kind = X86_RETURN;
        }
        switch (at.kind) {
        case X86_CALL:
            cross_call(search, path, &at);
            return false;
        case X86_BRANCH:
            path_queue_add(&search->queue, path, at.target);
            break;
        case X86_TAIL_JUMP:
        case X86_INDIRECT_JUMP:
            search->has_seen_switch |= path->has_read_table;
            return false;
        case X86_RETURN:
            return !search->goal && rule_at_return(search, path, rule);
        case X86_TRAP:
            search->has_seen_undefined |= (at.traits & X86_INVALID) && !path->call_count &&
                                          code_is_executable(search->code, path->address);
            return false;
        default:
            break;
        }
        emulator_step(&path->emulator, &at);
        path->previous = at;
        path->address = at.kind == X86_JUMP ? at.target : at.next;
    }
    return false;
}

static bool search_from(struct search *search, struct path path, struct rule *rule)
{
    do {
        if (follow(search, &path, rule))
            return true;
    } while (path_queue_take(&search->queue, &path));
    return false;
}

/* xor %ebp, %ebp, in either encoding and either width */
static bool clears_frame_pointer(struct code *code, uint64_t address,
                                 const struct x86_instruction *instruction)
{
    if (instruction->opcode != 0x31 && instruction->opcode != 0x33)
        return false;
    return X86_MATCHES(code, address, "?\xed") || X86_MATCHES(code, address, "\x48?\xed");
}

/* For a function that never returns. Whatever follows the end of some code may be its start, and
 * the earliest start that leads to the goal is the true one: the later ones lie inside it. */
static bool search_from_starts(struct search *search, uint64_t code_start, bool interrupted,
                               struct rule *rule)
{
    uint64_t reach = search->is_short ? MAX_BYTES_OF_SHORT_FUNCTION : MAX_BYTES_TO_START;
    uint64_t address = search->goal - MIN(search->goal - code_start, reach);
    bool may_start = address == code_start;
    bool is_outermost = false;
    /* A sweep that starts inside an instruction falls into step within a few more. */
    for (struct x86_instruction at; address < search->goal; address = at.next) {
        if (may_start && search_from(search, path_from(search, address), rule))
            return true;
        at = x86_decode(search->code, address);
        bool is_straight = x86_is_straight(&at) && !(at.traits & X86_CALLS_NEXT);
        may_start = !is_straight && at.kind != X86_BRANCH && !(at.traits & X86_INVALID);
        /* The ABI has the first code of a thread clear the frame pointer before it calls. */
        is_outermost = clears_frame_pointer(search->code, address, &at) ||
                       (is_outermost && (is_straight || at.next == search->goal));
    }
    if (may_start && interrupted && address == search->goal)
        return search_from(search, path_from(search, address), rule);
    *rule = rule_ending(STACK_WHOLE);
    return is_outermost && address == search->goal && search->budget;
}

bool sysv_infer_rule_from_start(struct code_span *span, uint64_t address, struct rule *rule)
{
    CLEANUP(search_deinit) struct search back = search_for(&span->code, address);
    back.is_short = true;
    return search_from_starts(&back, span->start, true, rule);
}

bool sysv_infer_rule(struct code_span *span, uint64_t address, bool interrupted, struct rule *rule)
{
    struct code *code = &span->code;
    CLEANUP(search_deinit) struct search onward = search_for(code, 0);
    struct path path = path_from(&onward, address);
    uint64_t callee;
    if (!interrupted) {
        if (code_follows_call(code, address, &callee))
            add_call(&path, callee);
        emulator_clobber(&path.emulator);
    }
    if (search_from(&onward, path, rule))
        return true;

    /* Its prologue may have such instructions too, whose bytes could pass for another's end. */
    if (onward.has_seen_undefined)
        return false;
    CLEANUP(search_deinit) struct search back = search_for(code, address);
    if (!search_from_starts(&back, span->start, interrupted, rule))
        return false;
    /* A case of a switch looks like the start of a function without a frame. */
    bool has_frame = !(rule->flags & RULE_ENDS) && rule->cfa.offset != code->word_size;
    return has_frame || !onward.has_seen_switch;
}

static bool has_frame_of(struct rule_table *table, uint64_t address, int size)
{
    struct rule rule;
    return table->find(table, address, &rule) && rule_value_is_sum(rule.cfa, REGISTER_SP) &&
           rule.cfa.offset == size;
}

bool sysv_measure_frame(struct code_span *span, struct rule_table *table, uint64_t start,
                        uint64_t address, bool interrupted, struct rule_value *cfa)
{
    int word_size = span->code.word_size;
    uint64_t end = MIN(address - !interrupted - span->start, span->size);
    for (uint64_t offset = end; offset-- > end - MIN(end, MAX_BYTES_TO_FRAME_PUSH);) {
        uint64_t push = span->start + offset;
        if (push < start)
            break;
        if (span->bytes[offset] != PUSH_EBP || !has_frame_of(table, push, word_size) ||
            !has_frame_of(table, push + 1, 2 * word_size))
            continue;
        CLEANUP(search_deinit) struct search search = search_for(&span->code, address);
        struct rule rule;
        if (!search_from(&search, path_from(&search, push), &rule))
            return false;
        *cfa = rule.cfa;
        return true;
    }
    return false;
}
