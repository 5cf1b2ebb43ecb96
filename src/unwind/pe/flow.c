#include "unwind/pe/flow.h"

#include "arch/registers.h"
#include "base/array.h"

enum {
    INSTRUCTION_BUDGET = 8000,
    LOOP_REACH = 256, /* in instructions */
    FUNCTION_ALIGNMENT = 16,
};

struct exploration {
    uint32_t goal; /* 0 to stop at the first return */
    bool keeps_frame;
    struct flow flow;
    int32_t dropped;
};

static bool is_loop_head(struct pe_code *code, uint32_t head)
{
    struct opcode at = {.next = head};
    for (unsigned count = 0; count < LOOP_REACH && at.kind != OPCODE_TRAP; count++) {
        at = opcode_decode(code, at.next);
        if (at.kind != OPCODE_CALL && at.target == head)
            return true;
    }
    return false;
}

bool flow_resumes(struct pe_code *code, uint32_t address)
{
    uint32_t next = address;
    for (struct opcode at; next - address < FUNCTION_ALIGNMENT; next = at.next) {
        at = opcode_decode(code, next);
        if (at.kind != OPCODE_PADDING)
            break;
    }
    /* Padding leads up to a loop, or to code that only a jump or a call reaches. */
    return code->place(code, next) != PE_PLACE_ENTRY &&
           (next == address || next % FUNCTION_ALIGNMENT || is_loop_head(code, next));
}

static bool changes_frame(const struct opcode *at)
{
    return at->kind == OPCODE_LEAVE || (at->destination == REGISTER_BP && at->kind != OPCODE_STORE);
}

static void explore(struct pe_code *code, uint32_t start, struct exploration *search)
{
    CLEANUP(map_deinit) struct map visited = {0};
    AUTO_ARRAY ARRAY(uint32_t) waiting = {0};
    struct flow *flow = &search->flow;
    array_push(&waiting, start);
    while (waiting.count && !flow->reached && visited.count < INSTRUCTION_BUDGET) {
        uint32_t address = waiting.items[--waiting.count];
        if (map_get(&visited, address, 0))
            continue;
        map_put(&visited, address, 0, true);
        struct opcode at = opcode_decode(code, address);
        flow->reached =
            search->goal ? search->goal - address < at.next - address : at.kind == OPCODE_RETURN;
        search->dropped = at.amount;
        flow->forwards |= at.kind == OPCODE_FORWARD ||
                          (at.kind == OPCODE_SWITCH && at.source != OPCODE_NO_REGISTER);
        flow->is_open |= at.kind == OPCODE_SWITCH;
        if (at.kind == OPCODE_BRANCH || at.kind == OPCODE_JUMP)
            array_push(&waiting, at.target);
        if (at.kind < OPCODE_JUMP && !(search->keeps_frame && changes_frame(&at)) &&
            (at.kind != OPCODE_CALL || flow_resumes(code, at.next)))
            array_push(&waiting, at.next);
    }
    flow->is_open |= visited.count == INSTRUCTION_BUDGET;
}

struct flow flow_towards(struct pe_code *code, uint32_t start, uint32_t goal, bool keeps_frame)
{
    struct exploration search = {.goal = goal, .keeps_frame = keeps_frame};
    explore(code, start, &search);
    return search.flow;
}

int32_t flow_dropped_bytes(struct pe_code *code, struct map *known, uint32_t function)
{
    if (!function)
        return -1;
    uint64_t biased = map_get(known, function, 0);
    if (!biased) {
        struct exploration search = {0};
        explore(code, function, &search);
        biased = search.flow.reached ? (uint64_t)search.dropped + 2 : 1;
        map_put(known, function, 0, biased);
    }
    return (int32_t)biased - 2;
}
