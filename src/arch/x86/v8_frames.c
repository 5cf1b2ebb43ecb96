#include "arch/v8_frames.h"

#include "arch/frame_rules.h"
#include "arch/x86/decoder.h"

enum {
    WORD = 8,
    MAX_DEPTH = 1 << 20,
    MAX_INSTRUCTIONS_AHEAD = 256,
};

#define WITH_FRAME ((struct v8_frame_state){true, false, X86_NO_REGISTER, false, 0})
#define AT_ENTRY ((struct v8_frame_state){false, true, X86_NO_REGISTER, true, WORD})

struct path {
    uint32_t offset;
    struct v8_frame_state state;
};

typedef ARRAY(struct path) paths;

struct trace {
    struct code *code;
    uint64_t start;
    uint32_t size;
    bool call_builds_frame;
    bool leaves_borrowed_frame; /* it tears down a frame that it did not build */
    struct visit {
        struct v8_frame_state state;
        uint8_t length; /* of the instruction that starts at this byte, or 0 */
    } * visits;
    paths branches;
    paths returns; /* from calls. Some never return, so these are followed last. */
};

static bool pops_frame_pointer(const struct x86_instruction *at)
{
    return at->kind == X86_LEAVE || (at->kind == X86_POP && at->destination == REGISTER_BP);
}

static bool tears_frame_down(const struct x86_instruction *at)
{
    return at->kind == X86_LEAVE || (at->kind == X86_SUM && at->destination == REGISTER_SP &&
                                     at->source == REGISTER_BP && !at->amount);
}

static void move_stack(struct v8_frame_state *state, int64_t amount)
{
    int64_t depth = state->depth - amount;
    state->has_depth &= depth >= 0 && depth < MAX_DEPTH;
    state->depth = state->has_depth ? (int32_t)depth : 0;
    state->is_on_stack &= state->depth >= WORD;
}

/* To add or drop arguments, V8 takes the return address into a register and puts it back, or pushes
 * a copy of it. The old slot is then overwritten. */
static struct v8_frame_state without_frame(struct v8_frame_state state,
                                           const struct x86_instruction *at)
{
    bool is_in_stack = at->base == REGISTER_SP && at->amount >= 0 && at->amount < MAX_DEPTH;
    bool is_at_slot = state.is_on_stack && is_in_stack && at->amount == state.depth - WORD;
    bool puts_back = (state.holder != X86_NO_REGISTER && at->source == state.holder) ||
                     (at->kind == X86_PUSH && is_at_slot);
    bool takes = at->kind == X86_POP ? state.is_on_stack && state.depth == WORD
                                     : at->kind == X86_LOAD && is_at_slot;
    if (takes)
        state.holder = at->destination;
    else if (at->kind == X86_CALL ||
             (state.holder != X86_NO_REGISTER && x86_writes(at, state.holder)))
        state.holder = X86_NO_REGISTER;
    if (puts_back && (at->kind == X86_PUSH || (at->kind == X86_STORE && is_in_stack)))
        return (struct v8_frame_state){false, true, state.holder, true,
                                       WORD + (at->kind == X86_STORE ? at->amount : 0)};
    if (at->kind == X86_STORE && is_at_slot)
        state.is_on_stack = false;
    else if (at->kind == X86_PUSH || at->kind == X86_POP)
        move_stack(&state, at->kind == X86_PUSH ? -WORD : WORD);
    else if (x86_adjusts_stack(at))
        move_stack(&state, at->amount);
    else if (at->kind != X86_CALL && x86_writes(at, REGISTER_SP))
        move_stack(&state, MAX_DEPTH);
    return state;
}

static struct v8_frame_state state_after(struct trace *trace, struct v8_frame_state state,
                                         const struct x86_instruction *at)
{
    if (state.has_frame)
        return pops_frame_pointer(at) ? AT_ENTRY : state;
    trace->leaves_borrowed_frame |= tears_frame_down(at) && state.depth == WORD;
    if (x86_sets_frame_pointer(at) || (at->kind == X86_CALL && trace->call_builds_frame))
        return WITH_FRAME;
    return tears_frame_down(at) ? (struct v8_frame_state){.holder = X86_NO_REGISTER}
                                : without_frame(state, at);
}

static void follow(struct trace *trace, struct path path)
{
    while (path.offset < trace->size && !trace->visits[path.offset].length) {
        uint64_t address = trace->start + path.offset;
        struct x86_instruction at = x86_decode(trace->code, address);
        uint8_t length = (uint8_t)MAX(at.next - address, 1);
        trace->visits[path.offset] = (struct visit){path.state, length};
        path = (struct path){path.offset + length, state_after(trace, path.state, &at)};
        if ((at.kind == X86_BRANCH || at.kind == X86_JUMP) &&
            at.target - trace->start < trace->size)
            array_push(&trace->branches,
                       (struct path){(uint32_t)(at.target - trace->start), path.state});
        if (at.kind == X86_CALL)
            array_push(&trace->returns, path);
        if (at.kind == X86_CALL || !x86_falls_through(&at))
            return;
    }
}

static void follow_all(struct trace *trace, struct path first)
{
    follow(trace, first);
    while (trace->branches.count || trace->returns.count) {
        paths *next = trace->branches.count ? &trace->branches : &trace->returns;
        follow(trace, next->items[--next->count]);
    }
}

/* For code that only a table leads to: a case of a switch, or the handler of an exception. */
static struct v8_frame_state state_by_what_follows(const struct trace *trace, uint64_t offset)
{
    for (int count = 0; count < MAX_INSTRUCTIONS_AHEAD && offset < trace->size; count++) {
        if (trace->visits[offset].length)
            return trace->visits[offset].state;
        struct x86_instruction at = x86_decode(trace->code, trace->start + offset);
        if (at.kind == X86_CALL || at.kind == X86_TRAP || tears_frame_down(&at))
            return WITH_FRAME;
        if (at.kind == X86_PUSH)
            return at.source == REGISTER_BP ? AT_ENTRY : WITH_FRAME;
        if (at.kind != X86_JUMP && !x86_falls_through(&at))
            break;
        offset = (at.kind == X86_JUMP ? at.target : at.next) - trace->start;
    }
    return trace->call_builds_frame ? WITH_FRAME : AT_ENTRY;
}

static bool are_equal(struct v8_frame_state one, struct v8_frame_state other)
{
    return one.has_frame == other.has_frame && one.is_on_stack == other.is_on_stack &&
           one.holder == other.holder && one.has_depth == other.has_depth &&
           one.depth == other.depth;
}

void v8_trace_frames(struct code *code, uint64_t start, uint32_t size, bool call_builds_frame,
                     v8_frame_spans *spans)
{
    struct trace trace = {code, start, size, call_builds_frame,
                          .visits = heap_allocate(size + 1, sizeof(struct visit))};
    follow_all(&trace, (struct path){0, AT_ENTRY});
    if (trace.leaves_borrowed_frame) {
        memset(trace.visits, 0, size * sizeof(struct visit));
        follow_all(&trace, (struct path){0, WITH_FRAME});
    }
    array_push(spans, (struct v8_frame_span){0, size ? trace.visits[0].state : WITH_FRAME});
    for (uint32_t offset = 0; offset < size; offset += trace.visits[offset].length) {
        if (!trace.visits[offset].length)
            follow_all(&trace, (struct path){offset, state_by_what_follows(&trace, offset)});
        if (!are_equal(trace.visits[offset].state, spans->items[spans->count - 1].state))
            array_push(spans, (struct v8_frame_span){offset, trace.visits[offset].state});
    }
    free(trace.visits);
    array_deinit(&trace.branches);
    array_deinit(&trace.returns);
}

/* Without a frame: CFA = SP + depth; IP = *(CFA - 1 word), or the register that holds it */
struct rule v8_frame_rule(struct v8_frame_state state)
{
    if (state.has_frame) {
        struct rule rule = rule_for_frame_pointer(WORD);
        rule.flags = 0;
        return rule;
    }
    if (!state.is_on_stack && state.holder == X86_NO_REGISTER)
        return rule_ending(STACK_CUT_NO_UNWIND_INFO);
    struct rule rule = {.cfa = rule_sum(REGISTER_SP, state.depth)};
    rule_set(&rule, REGISTER_IP,
             state.is_on_stack ? rule_load(RULE_BASE_CFA, -WORD) : rule_sum(state.holder, 0));
    return rule;
}

uint64_t v8_block_end(struct code *code, uint64_t address, uint64_t end)
{
    while (address < end) {
        struct x86_instruction at = x86_decode(code, address);
        address = MAX(at.next, address + 1);
        if (!x86_falls_through(&at))
            break;
    }
    return MIN(address, end);
}

uint64_t v8_rejoin_address(struct code *code, uint64_t address, uint64_t body_end)
{
    for (int count = 0; count < MAX_INSTRUCTIONS_AHEAD; count++) {
        struct x86_instruction at = x86_decode(code, address);
        if (at.kind == X86_JUMP && at.target < body_end)
            return at.target;
        if (at.kind != X86_JUMP && !x86_falls_through(&at))
            break;
        address = at.kind == X86_JUMP ? at.target : at.next;
    }
    return 0;
}

bool v8_search_ahead(struct code *code, uint64_t address,
                     bool (*accepts)(void *context, uint64_t address), void *context)
{
    uint64_t queue[MAX_INSTRUCTIONS_AHEAD + 1] = {address};
    for (size_t next = 0, count = 1; next < count && count < MAX_INSTRUCTIONS_AHEAD; next++) {
        struct x86_instruction at = x86_decode(code, queue[next]);
        bool has_target = at.kind == X86_BRANCH || at.kind == X86_JUMP;
        if (has_target ? accepts(context, at.target)
                       : at.kind == X86_CALL && accepts(context, at.next))
            return true;
        if (x86_falls_through(&at))
            queue[count++] = at.next;
        if (has_target)
            queue[count++] = at.target;
    }
    return false;
}

/* An entry frame holds a marker, a context, the callee-saved registers, and then that address. */
struct v8_conventions v8_conventions_of(bool is_windows)
{
    int32_t saved = is_windows ? 7 * WORD + 10 * 16 : 5 * WORD;
    return (struct v8_conventions){REGISTER_DI, REGISTER_R9, -3 * WORD - saved};
}
