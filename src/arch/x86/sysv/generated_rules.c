/* Emulates generated code to its exits. A call that never returns is common there, and data or
 * another function may follow it. So a return through the frame pointer, which no such stray path
 * can reach, overrules any other, and the others must have had an aligned stack at each call. */
#include "arch/generated_rules.h"

#include "arch/frame_rules.h"
#include "arch/x86/path_queue.h"
#include "base/map.h"

enum {
    INSTRUCTION_BUDGET = 4096,
    MAX_QUEUED_PATHS = 64,
    STACK_ALIGNMENT = 16,
    MAX_NEAR_JUMP = 4096, /* which stays in generated code */
};

struct search {
    struct code *code;
    unsigned budget;
    bool is_decided;
    struct generated_frame found;
    struct path_queue queue;
    struct map visited;
};

/* Only the first call is noted, since the others share its alignment. Code that has set up a frame
 * pointer need not align its stack, and V8's does not. */
static void note_call(struct path *path)
{
    const struct rule_value *registers = path->emulator.registers;
    if (!path->call_count && !rule_value_is_sum(registers[REGISTER_BP], REGISTER_SP))
        path->calls[path->call_count++].stack_pointer = registers[REGISTER_SP];
    path->cost++;
}

static bool was_aligned(const struct path *path, struct rule_value cfa)
{
    struct rule_value at_call = path->calls[0].stack_pointer;
    return !path->call_count || (rule_value_is_sum(at_call, cfa.base) &&
                                 ((int64_t)cfa.offset - at_call.offset) % STACK_ALIGNMENT == 0);
}

static void reach_return(struct search *search, struct path *path)
{
    uint8_t word_size = search->code->word_size;
    struct rule rule;
    if (!emulator_leave(&path->emulator, &path->previous, RULE_GUESSED, &rule))
        return;
    bool uses_frame_pointer = rule_value_is_sum(rule.cfa, REGISTER_BP);
    if (!uses_frame_pointer &&
        (search->found.exit == GENERATED_EXIT_RETURN || !was_aligned(path, rule.cfa)))
        return;
    if (uses_frame_pointer && rule.cfa.offset == 2 * word_size)
        rule = rule_for_frame_pointer(word_size);
    search->found = (struct generated_frame){GENERATED_EXIT_RETURN, .rule = rule};
    search->is_decided = uses_frame_pointer || !path->cost;
}

/* Whether the jump leaves the generated code for a function that has a table. */
static bool reach_binary(struct search *search, struct path path, uint64_t target)
{
    enum code_place place = code_place(search->code, target);
    struct rule_value pointer = path.emulator.registers[REGISTER_SP];
    if (place == CODE_PLACE_ENTRY) {
        reach_return(search, &path);
    } else if (place == CODE_PLACE_INSIDE && !search->found.exit &&
               rule_value_is_sum(pointer, REGISTER_SP)) {
        search->found =
            (struct generated_frame){GENERATED_EXIT_JUMP, pointer.offset, .target = target};
        search->is_decided = true;
    }
    return place != CODE_PLACE_UNLISTED;
}

static bool leaves(struct search *search, const struct path *path, uint64_t target)
{
    bool is_near = target - path->address + MAX_NEAR_JUMP <= 2UL * MAX_NEAR_JUMP;
    return !is_near && reach_binary(search, *path, target);
}

static bool visit(struct search *search, uint64_t address)
{
    if (search->is_decided || !search->budget || map_get(&search->visited, address, 0))
        return false;
    search->budget--;
    map_put(&search->visited, address, 0, true);
    return true;
}

static void follow(struct search *search, struct path *path)
{
    while (visit(search, path->address)) {
        struct x86_instruction at = x86_decode(search->code, path->address);
        /* A prologue after a call is that of the next function. */
        if (path->cost && x86_sets_frame_pointer(&at))
            return;
        if (at.kind == X86_RETURN)
            reach_return(search, path);
        if (at.kind == X86_BRANCH && !leaves(search, path, at.target))
            path_queue_add(&search->queue, path, at.target);
        if (at.kind == X86_JUMP ? leaves(search, path, at.target) : !x86_falls_through(&at))
            return;
        if (at.kind == X86_CALL)
            note_call(path);
        emulator_step(&path->emulator, &at);
        path->previous = at;
        path->address = at.kind == X86_JUMP ? at.target : at.next;
        if (at.kind == X86_CALL) {
            path_queue_add(&search->queue, path, at.next);
            return;
        }
    }
}

struct generated_frame generated_frame_at(struct code *code, uint64_t address, bool interrupted)
{
    struct search search = {code, INSTRUCTION_BUDGET, .queue.limit = MAX_QUEUED_PATHS};
    struct path path = {.address = address};
    emulator_init(&path.emulator, code->word_size, X86_ABI_SYSV);
    if (!interrupted) {
        note_call(&path);
        emulator_clobber(&path.emulator);
    }
    do
        follow(&search, &path);
    while (!search.is_decided && path_queue_take(&search.queue, &path));
    path_queue_deinit(&search.queue);
    map_deinit(&search.visited);
    return search.found;
}
