/* Go's table gives only the pushes and the frame that the assembler made. A function that writes
 * its stack pointer in any other way is followed here, over all its paths at once: a fact holds at
 * an address if it holds on each path to it. */
#include "arch/go_frames.h"

#include "arch/sysv_rules.h"
#include "arch/x86/decoder.h"
#include "base/compiler.h"

#define UNKNOWN INT64_MIN

enum {
    MAX_FUNCTION_BYTES = 64 * 1024,
    MAX_LABELS = 64,
    MAX_PASSES = 4,
};

/* Values count from the stack pointer at the function's start. */
struct state {
    bool is_reached;
    bool has_switched;
    enum go_clone_stage clone;
    int64_t registers[REGISTER_COUNT + 1]; /* with X86_NO_REGISTER, which stays unknown */
    int64_t left_at;                       /* the stack pointer, before it became unknown */
    /* A word that was stored while the stack pointer was unknown, and its distance from that. */
    int64_t saved;
    int32_t saved_at;
};

struct flow {
    struct code *code;
    uint64_t start;
    uint64_t end;
    struct {
        uint64_t address;
        struct state state;
    } labels[MAX_LABELS];
    size_t label_count;
    bool has_changed; /* a label that the pass has left behind */
    bool is_too_large;
};

static int64_t add(int64_t value, int64_t amount)
{
    return value == UNKNOWN ? UNKNOWN : value + amount;
}

static bool keep_if_equal(int64_t *value, int64_t other)
{
    bool changes = *value != UNKNOWN && *value != other;
    *value = changes ? UNKNOWN : *value;
    return changes;
}

/* Returns whether `state` has changed. */
static bool merge(struct state *state, const struct state *other)
{
    if (!state->is_reached || !other->is_reached) {
        *state = other->is_reached ? *other : *state;
        return other->is_reached;
    }
    if (state->registers[REGISTER_SP] != UNKNOWN)
        state->left_at = other->left_at;
    bool changes = other->has_switched && !state->has_switched;
    state->has_switched |= other->has_switched;
    state->clone = MAX(state->clone, other->clone);
    changes |=
        keep_if_equal(&state->saved, state->saved_at == other->saved_at ? other->saved : UNKNOWN);
    for (size_t id = 0; id < REGISTER_COUNT; id++)
        changes |= keep_if_equal(&state->registers[id], other->registers[id]);
    return changes;
}

static struct state *find_label(struct flow *flow, uint64_t address)
{
    for (size_t index = 0; index < flow->label_count; index++) {
        if (flow->labels[index].address == address)
            return &flow->labels[index].state;
    }
    return NULL;
}

static void jump(struct flow *flow, const struct x86_instruction *at, const struct state *state)
{
    if (at->target < flow->start || at->target >= flow->end)
        return;
    struct state *label = find_label(flow, at->target);
    if (!label && flow->label_count < MAX_LABELS) {
        flow->labels[flow->label_count].address = at->target;
        label = &flow->labels[flow->label_count++].state;
    }
    flow->is_too_large |= !label;
    flow->has_changed |= label && merge(label, state) && at->target < at->next;
}

static void move_stack_pointer(struct state *state, int32_t amount)
{
    state->registers[REGISTER_SP] = add(state->registers[REGISTER_SP], amount);
    state->saved_at = (int32_t)((uint32_t)state->saved_at - (uint32_t)amount);
}

/* A function that has left its own stack loads no third pointer, but returns to the first. */
static void load_stack_pointer(struct state *state, int64_t value)
{
    int64_t *pointer = &state->registers[REGISTER_SP];
    if (value == UNKNOWN && *pointer == UNKNOWN)
        value = state->left_at;
    state->has_switched = value == UNKNOWN;
    state->saved = UNKNOWN;
    *pointer = value;
}

static void forget(struct state *state, uint32_t registers)
{
    if (registers & REGISTER_BIT(REGISTER_SP))
        state->saved = UNKNOWN;
    for (; registers; registers &= registers - 1)
        state->registers[__builtin_ctz(registers)] = UNKNOWN;
}

static void execute(struct state *state, const struct x86_instruction *at, uint8_t word_size)
{
    int64_t *registers = state->registers;
    bool is_at_saved = at->base == REGISTER_SP && at->amount == state->saved_at;
    int64_t value = at->kind == X86_SUM ? add(registers[at->source], at->amount)
                    : is_at_saved       ? state->saved
                                        : UNKNOWN;
    if (registers[REGISTER_SP] != UNKNOWN)
        state->left_at = registers[REGISTER_SP];
    if (state->clone && x86_writes(at, REGISTER_AX))
        state->clone = GO_PAST_CLONE_RESULT;
    if (x86_adjusts_stack(at)) {
        move_stack_pointer(state, at->amount);
    } else if (at->kind == X86_PUSH || at->kind == X86_POP) {
        move_stack_pointer(state, at->kind == X86_PUSH ? -word_size : word_size);
        registers[at->destination] = UNKNOWN;
    } else if ((at->kind == X86_SUM || at->kind == X86_LOAD) && at->destination == REGISTER_SP) {
        load_stack_pointer(state, value);
    } else if (at->kind == X86_SUM || at->kind == X86_LOAD) {
        registers[at->destination] = value;
    } else if (at->kind == X86_STORE && at->base == REGISTER_SP) {
        if (is_at_saved ||
            (registers[REGISTER_SP] == UNKNOWN && registers[at->source] != UNKNOWN)) {
            state->saved = registers[at->source];
            state->saved_at = at->amount;
        }
    } else if (at->kind == X86_CALL) {
        forget(state, REGISTERS_ALL & ~registers_preserved(word_size) & ~REGISTER_BIT(REGISTER_SP));
    } else {
        forget(state, at->written);
    }
}

/* Gives the state at `goal`. */
static struct state run_pass(struct flow *flow, uint64_t goal, bool interrupted)
{
    struct state state = {.is_reached = true, .saved = UNKNOWN}, result = {0};
    for (size_t id = 0; id < COUNT_OF(state.registers); id++)
        state.registers[id] = id == REGISTER_SP ? 0 : UNKNOWN;
    flow->has_changed = false;
    for (uint64_t address = flow->start; address < flow->end;) {
        const struct state *label = find_label(flow, address);
        if (label)
            merge(&state, label);
        if (address == goal && interrupted)
            result = state;
        struct x86_instruction at = x86_decode(flow->code, address);
        execute(&state, &at, flow->code->word_size);
        if (!state.clone && sysv_follows_clone(flow->code, at.next))
            state.clone = GO_HAS_CLONE_RESULT;
        if (at.next == goal && !interrupted)
            result = state;
        if (state.is_reached && (at.kind == X86_BRANCH || at.kind == X86_JUMP))
            jump(flow, &at, &state);
        state.is_reached &= x86_falls_through(&at);
        address = MAX(at.next, address + 1);
    }
    return result;
}

static struct rule_value find_cfa(const struct state *state, uint8_t word_size)
{
    const int64_t *registers = state->registers;
    if (registers[REGISTER_SP] != UNKNOWN)
        return rule_value_add(rule_sum(REGISTER_SP, word_size), -registers[REGISTER_SP]);
    if (state->saved != UNKNOWN)
        return rule_value_add(rule_load(REGISTER_SP, state->saved_at), word_size - state->saved);
    for (unsigned id = REGISTER_IP; id--;) {
        if (registers[id] != UNKNOWN)
            return rule_value_add(rule_sum(id, word_size), -registers[id]);
    }
    return RULE_UNKNOWN_VALUE;
}

bool go_frames_find_place(struct code *code, uint64_t start, uint64_t end, uint64_t address,
                          bool interrupted, struct go_frame_place *place)
{
    struct flow flow = {.code = code, .start = start, .end = end, .has_changed = true};
    struct state state = {0};
    for (int pass = 0; pass < MAX_PASSES && flow.has_changed && end - start <= MAX_FUNCTION_BYTES;
         pass++)
        state = run_pass(&flow, address, interrupted);
    *place =
        (struct go_frame_place){state.has_switched, state.clone, find_cfa(&state, code->word_size)};
    return state.is_reached && !flow.has_changed && !flow.is_too_large;
}
