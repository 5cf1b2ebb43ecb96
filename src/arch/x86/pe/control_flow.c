#include "arch/x86/pe/control_flow.h"

#include "arch/x86/decoder.h"
#include "base/array.h"

enum {
    INSTRUCTION_BUDGET = 8000,
    MAX_LOOP_INSTRUCTIONS = 256,
    FUNCTION_ALIGNMENT = 16,
};

struct exploration {
    uint64_t goal; /* 0 to stop at the first return */
    bool keeps_frame;
    struct reachability flow;
    int32_t dropped;
};

static bool is_loop_head(struct code *code, uint64_t head)
{
    struct x86_instruction at = {.next = head};
    for (unsigned count = 0; count < MAX_LOOP_INSTRUCTIONS && at.kind != X86_TRAP; count++) {
        at = x86_decode(code, at.next);
        if (at.kind != X86_CALL && at.target == head)
            return true;
    }
    return false;
}

bool x86_call_returns(struct code *code, uint64_t address)
{
    uint64_t next = address;
    for (struct x86_instruction at; next - address < FUNCTION_ALIGNMENT; next = at.next) {
        at = x86_decode(code, next);
        if (at.kind != X86_NOP)
            break;
    }
    /* Padding leads up to a loop, or to code that only a jump or a call reaches. */
    return code_place(code, next) != CODE_PLACE_ENTRY &&
           (next == address || next % FUNCTION_ALIGNMENT || is_loop_head(code, next));
}

static void explore(struct code *code, uint64_t start, struct exploration *search)
{
    CLEANUP(map_deinit) struct map visited = {0};
    AUTO_ARRAY ARRAY(uint64_t) waiting = {0};
    struct reachability *flow = &search->flow;
    array_push(&waiting, start);
    while (waiting.count && !flow->is_reached && visited.count < INSTRUCTION_BUDGET) {
        uint64_t address = waiting.items[--waiting.count];
        if (map_get(&visited, address, 0))
            continue;
        map_put(&visited, address, 0, true);
        struct x86_instruction at = x86_decode(code, address);
        flow->is_reached =
            search->goal ? search->goal - address < at.next - address : at.kind == X86_RETURN;
        search->dropped = at.amount;
        flow->may_tail_call |= at.kind == X86_TAIL_JUMP ||
                               (at.kind == X86_INDIRECT_JUMP && at.source != X86_NO_REGISTER);
        flow->is_incomplete |= at.kind == X86_INDIRECT_JUMP;
        if (at.kind == X86_BRANCH || at.kind == X86_JUMP)
            array_push(&waiting, at.target);
        if (x86_falls_through(&at) && !(search->keeps_frame && x86_writes(&at, REGISTER_BP)) &&
            (at.kind != X86_CALL || x86_call_returns(code, at.next)))
            array_push(&waiting, at.next);
    }
    flow->is_incomplete |= visited.count == INSTRUCTION_BUDGET;
}

struct reachability pe_rules_reach(struct code *code, uint64_t start, uint64_t goal)
{
    struct exploration search = {.goal = goal};
    explore(code, start, &search);
    return search.flow;
}

struct reachability x86_reach_within_frame(struct code *code, uint64_t start, uint64_t goal)
{
    struct exploration search = {.goal = goal, .keeps_frame = true};
    explore(code, start, &search);
    return search.flow;
}

int32_t x86_dropped_bytes(struct pe_rules *rules, uint64_t function)
{
    if (!function)
        return -1;
    /* The map gives 0 for a new key, so it holds each answer plus 2. */
    uint64_t biased = map_get(&rules->dropped, function, 0);
    if (!biased) {
        struct exploration search = {0};
        explore(rules->code, function, &search);
        biased = search.flow.is_reached ? (uint64_t)search.dropped + 2 : 1;
        map_put(&rules->dropped, function, 0, biased);
    }
    return (int32_t)biased - 2;
}

void pe_rules_deinit(struct pe_rules *rules)
{
    map_deinit(&rules->dropped);
}
