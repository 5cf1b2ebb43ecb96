#include "unwind/pe/lookahead.h"

#include "arch/registers.h"
#include "base/array.h"
#include "unwind/pe/flow.h"
#include "unwind/pe/frame_state.h"
#include "unwind/pe/x86_idioms.h"

enum {
    INSTRUCTION_BUDGET = 4000,
    MAX_WAITING_PATHS = 64,
    MAX_SLOTS = 8,
};

/* A word that the path wrote to the stack. */
struct slot {
    struct rule_value address;
    struct rule_value value;
};

struct path {
    uint32_t address;
    enum lookahead_result result;
    struct opcode previous;
    struct frame_state state;
    struct slot slots[MAX_SLOTS];
    size_t slot_count;
};

struct search {
    struct pe_code *code;
    struct map *dropped;
    ARRAY(struct path) waiting;
    struct map visited;
};

static struct rule_value value_of(const struct path *path, unsigned id)
{
    return id < REGISTER_COUNT ? path->state.registers[id] : (struct rule_value){0};
}

static bool is_freed(struct rule_value address)
{
    return address.kind == RULE_VALUE_SUM && address.base == REGISTER_SP && address.offset < 0;
}

static struct slot *slot_at(struct path *path, struct rule_value address)
{
    for (struct slot *slot = path->slots; slot < path->slots + path->slot_count; slot++) {
        if (address.kind == RULE_VALUE_SUM && slot->address.base == address.base &&
            slot->address.offset == address.offset)
            return slot;
    }
    return NULL;
}

static struct rule_value load(struct path *path, struct rule_value address)
{
    const struct slot *slot = slot_at(path, address);
    if (slot)
        return slot->value;
    return is_freed(address) ? (struct rule_value){0} : frame_state_load(address, 0);
}

/* Only the saving of a register that the caller needs is worth a slot. */
static void store(struct path *path, struct rule_value address, unsigned id)
{
    struct slot *slot = slot_at(path, address);
    if (!slot && address.kind == RULE_VALUE_SUM && path->slot_count < MAX_SLOTS &&
        frame_state_preserves(path->state.word_size, id))
        slot = &path->slots[path->slot_count++];
    if (slot)
        *slot = (struct slot){address, value_of(path, id)};
}

static void pop(struct path *path, unsigned id)
{
    struct rule_value value = load(path, path->state.registers[REGISTER_SP]);
    frame_state_pop(&path->state, id);
    if (id < REGISTER_COUNT)
        path->state.registers[id] = value;
}

static void execute(struct path *path, const struct opcode *at)
{
    struct rule_value *registers = path->state.registers;
    struct rule_value sum = frame_state_add(value_of(path, at->source), at->amount);
    if (at->kind == OPCODE_PUSH) {
        registers[REGISTER_SP] = frame_state_add(registers[REGISTER_SP], -path->state.word_size);
        store(path, registers[REGISTER_SP], at->source);
    } else if (at->kind == OPCODE_POP) {
        pop(path, at->destination);
    } else if (at->kind == OPCODE_LEAVE) {
        registers[REGISTER_SP] = registers[REGISTER_BP];
        pop(path, REGISTER_BP);
    } else if (at->kind == OPCODE_SUM) {
        registers[at->destination] = sum;
    } else if (at->kind == OPCODE_LOAD) {
        registers[at->destination] = load(path, sum);
    } else if (at->kind == OPCODE_STORE) {
        store(path, frame_state_add(value_of(path, at->destination), at->amount), at->source);
    }
}

static void put_aside(struct search *search, const struct path *path, uint32_t address)
{
    if (search->waiting.count == MAX_WAITING_PATHS)
        return;
    array_push(&search->waiting, *path);
    search->waiting.items[search->waiting.count - 1].address = address;
}

static struct path take_surest(struct search *search)
{
    struct path *best = search->waiting.items;
    array_each (path, &search->waiting) {
        if (path->result <= best->result)
            best = path;
    }
    struct path taken = *best;
    *best = search->waiting.items[--search->waiting.count];
    return taken;
}

static void cross_call(struct search *search, struct path *path, uint32_t callee, uint32_t next)
{
    struct pe_code *code = search->code;
    if (code->word_size == 4 && x86_skip_system_call(code, &next)) {
        put_aside(search, path, next);
        return;
    }
    if (!flow_resumes(code, next))
        return;
    int32_t dropped = code->word_size == 4 ? flow_dropped_bytes(code, search->dropped, callee) : 0;
    path->result = dropped < 0 ? LOOKAHEAD_UNKNOWN_CALLS : MAX(path->result, LOOKAHEAD_KNOWN_CALLS);
    struct rule_value *registers = path->state.registers;
    int32_t size;
    if (code->word_size == 4 && x86_calls_probe(code, callee, next, &size))
        registers[REGISTER_SP] =
            size < 0 ? (struct rule_value){0} : frame_state_add(registers[REGISTER_SP], -size);
    for (unsigned id = 0; id < REGISTER_IP; id++) {
        if (id == REGISTER_SP)
            registers[id] = frame_state_add(registers[id], MAX(dropped, 0));
        else if (!frame_state_preserves(code->word_size, id))
            registers[id] = (struct rule_value){0};
    }
    path->previous = (struct opcode){0};
    put_aside(search, path, next);
}

static bool finish(struct path *path, struct rule *rule)
{
    struct rule_value *top = &path->state.registers[REGISTER_SP];
    if (path->previous.kind == OPCODE_PUSH) {
        /* A helper that grows its caller's frame returns by a copy of its return address. */
        struct rule_value copy = value_of(path, path->previous.source);
        if (copy.kind != RULE_VALUE_LOAD || value_of(path, REGISTER_BP).kind != RULE_VALUE_SUM)
            return false;
        *top = rule_sum(copy.base, copy.offset);
    }
    if (path->result == LOOKAHEAD_UNKNOWN_CALLS && is_freed(*top))
        top->offset = 0;
    *rule = frame_state_return(path->state, 0);
    return top->kind != RULE_VALUE_UNKNOWN && !is_freed(*top);
}

static bool follow(struct search *search, struct path *path, struct rule *rule)
{
    struct pe_code *code = search->code;
    while (search->visited.count < INSTRUCTION_BUDGET &&
           !map_get(&search->visited, path->address, 0)) {
        map_put(&search->visited, path->address, 0, true);
        struct opcode at = opcode_decode(code, path->address);
        if (code->word_size == 4 && opcode_sets_frame(&at) &&
            x86_ends_frame_setup(code, path->address, at.next)) {
            pop(path, REGISTER_BP);
            path->previous = at;
            return finish(path, rule);
        }
        switch (at.kind) {
        case OPCODE_CALL:
            cross_call(search, path, at.target, at.next);
            return false;
        case OPCODE_BRANCH:
            put_aside(search, path, at.target);
            break;
        case OPCODE_JUMP:
            if (code->place(code, at.target) == PE_PLACE_ENTRY)
                return finish(path, rule);
            at.next = at.target;
            break;
        case OPCODE_SWITCH:
            return path->previous.kind == OPCODE_POP && at.source != OPCODE_NO_REGISTER &&
                   at.source != path->previous.destination && finish(path, rule);
        case OPCODE_FORWARD:
        case OPCODE_RETURN:
            return finish(path, rule);
        case OPCODE_TRAP:
            return false;
        default:
            execute(path, &at);
        }
        path->previous = at;
        path->address = at.next;
    }
    return false;
}

enum lookahead_result lookahead_find_rule(struct pe_code *code, struct map *dropped,
                                          uint32_t address, bool interrupted, struct rule *rule)
{
    struct search search = {.code = code, .dropped = dropped};
    struct path path = {.state = frame_state_now(code->word_size)};
    uint32_t callee;
    if (interrupted)
        put_aside(&search, &path, address);
    else if (opcode_follows_call(code, address, &callee))
        cross_call(&search, &path, callee, address);
    bool found = false;
    while (search.waiting.count && !found) {
        path = take_surest(&search);
        found = follow(&search, &path, rule);
    }
    array_deinit(&search.waiting);
    map_deinit(&search.visited);
    return found ? path.result : LOOKAHEAD_FAILED;
}
