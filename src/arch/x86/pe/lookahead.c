#include "arch/x86/pe/lookahead.h"

#include "arch/x86/path_queue.h"
#include "arch/x86/pe/control_flow.h"
#include "arch/x86/pe/idioms.h"

enum {
    INSTRUCTION_BUDGET = 4000,
    MAX_QUEUED_PATHS = 64,
};

/* The cost of each path is its lookahead_result so far. */
struct search {
    struct pe_rules *rules;
    struct path_queue queue;
    struct map visited;
};

static void cross_call(struct search *search, struct path *path, uint64_t callee, uint64_t next)
{
    struct code *code = search->rules->code;
    if (code->word_size == 4 && x86_skip_system_call(code, &next)) {
        path_queue_add(&search->queue, path, next);
        return;
    }
    if (!x86_call_returns(code, next))
        return;
    int32_t dropped = code->word_size == 4 ? x86_dropped_bytes(search->rules, callee) : 0;
    path->cost = dropped < 0 ? LOOKAHEAD_UNKNOWN_CALLS : MAX(path->cost, LOOKAHEAD_KNOWN_CALLS);
    struct rule_value *pointer = &path->emulator.registers[REGISTER_SP];
    int32_t size;
    if (code->word_size == 4 && x86_calls_probe(code, callee, next, &size))
        *pointer = size < 0 ? RULE_UNKNOWN_VALUE : rule_value_add(*pointer, -size);
    /* If the callee does drop its arguments, the later pops must not be taken to load them. */
    if (dropped < 0)
        emulator_forget_arguments(&path->emulator);
    emulator_adjust_stack(&path->emulator, MAX(dropped, 0));
    emulator_clobber(&path->emulator);
    path->previous.kind = X86_CALL;
    path_queue_add(&search->queue, path, next);
}

static bool rule_at_return(struct path *path, struct rule *rule)
{
    struct emulator *emulator = &path->emulator;
    struct rule_value *top = &emulator->registers[REGISTER_SP];
    if (path->previous.kind == X86_PUSH) {
        /* A helper that grows its caller's frame returns by a copy of its return address. */
        struct rule_value copy = emulator_value(emulator, path->previous.source);
        if (copy.kind != RULE_VALUE_LOAD || emulator->registers[REGISTER_BP].kind != RULE_VALUE_SUM)
            return false;
        *top = rule_sum(copy.base, copy.offset);
    }
    if (path->cost == LOOKAHEAD_UNKNOWN_CALLS && emulator_is_below_stack(*top))
        top->offset = 0;
    if (top->kind == RULE_VALUE_UNKNOWN || emulator_is_below_stack(*top))
        return false;
    *rule = emulator_return(emulator, 0);
    return true;
}

static bool follow(struct search *search, struct path *path, struct rule *rule)
{
    struct code *code = search->rules->code;
    while (search->visited.count < INSTRUCTION_BUDGET &&
           !map_get(&search->visited, path->address, 0)) {
        map_put(&search->visited, path->address, 0, true);
        struct x86_instruction at = x86_decode(code, path->address);
        if (code->word_size == 4 && x86_sets_frame_pointer(&at) &&
            x86_ends_frame_setup(code, path->address, at.next)) {
            emulator_pop(&path->emulator, REGISTER_BP);
            path->previous = at;
            return rule_at_return(path, rule);
        }
        switch (at.kind) {
        case X86_CALL:
            cross_call(search, path, at.target, at.next);
            return false;
        case X86_BRANCH:
            path_queue_add(&search->queue, path, at.target);
            break;
        case X86_JUMP:
            if (code_place(code, at.target) == CODE_PLACE_ENTRY)
                return rule_at_return(path, rule);
            at.next = at.target;
            break;
        case X86_INDIRECT_JUMP:
            /* It is a tail call if it ends an epilogue. */
            return path->previous.kind == X86_POP && at.source != X86_NO_REGISTER &&
                   at.source != path->previous.destination && rule_at_return(path, rule);
        case X86_TAIL_JUMP:
        case X86_RETURN:
            return rule_at_return(path, rule);
        case X86_TRAP:
            return false;
        default:
            emulator_step(&path->emulator, &at);
        }
        path->previous = at;
        path->address = at.next;
    }
    return false;
}

enum lookahead_result lookahead_find_rule(struct pe_rules *rules, uint64_t address,
                                          bool interrupted, struct rule *rule)
{
    struct search search = {rules, .queue.limit = MAX_QUEUED_PATHS};
    struct path path = {.address = address};
    emulator_init(&path.emulator, rules->code->word_size, X86_ABI_WINDOWS);
    uint64_t callee;
    if (!interrupted && code_follows_call(rules->code, address, &callee))
        cross_call(&search, &path, callee, address);
    bool found = interrupted && follow(&search, &path, rule);
    while (!found && path_queue_take(&search.queue, &path))
        found = follow(&search, &path, rule);
    path_queue_deinit(&search.queue);
    map_deinit(&search.visited);
    return found ? (enum lookahead_result)path.cost : LOOKAHEAD_FAILED;
}

bool pe_rules_infer_64(struct pe_rules *rules, uint64_t address, bool interrupted,
                       struct rule *rule)
{
    enum lookahead_result result = lookahead_find_rule(rules, address, interrupted, rule);
    if (result == LOOKAHEAD_KNOWN_CALLS)
        rule->flags |= RULE_GUESSED;
    return result != LOOKAHEAD_FAILED;
}
