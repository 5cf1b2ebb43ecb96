#include "unwind/pe/x86_search.h"

#include "arch/registers.h"
#include "unwind/pe/flow.h"
#include "unwind/pe/frame_state.h"

enum {
    MAX_WORDS_SEARCHED = 64,
    MAX_WORDS_BELOW_CONTEXT = 256,
};

/* Offsets in an x86 CONTEXT. */
enum {
    CONTEXT_AT_DI = 0x9c,
    CONTEXT_AT_SI = 0xa0,
    CONTEXT_AT_BX = 0xa4,
    CONTEXT_AT_BP = 0xb4,
    CONTEXT_AT_IP = 0xb8,
    CONTEXT_AT_CS = 0xbc,
    CONTEXT_AT_SP = 0xc4,
};

/* Whether a call has led to the frame that is being left. */
enum verdict {
    VERDICT_NO = 1,
    VERDICT_MAYBE,
    VERDICT_YES,
};

/* `goal` lies in the frame's function, and is 0 if that is in another image. */
static enum verdict judge_call(struct pe_image *image, uint32_t address, uint32_t goal,
                               bool is_start)
{
    const struct pe_section *section = pe_file_section(image->file, address - 1);
    uint32_t callee;
    if (!section || !section->is_code || !opcode_follows_call(&image->code, address, &callee))
        return VERDICT_NO;
    if (!callee)
        return VERDICT_MAYBE;
    struct flow flow = flow_towards(&image->code, callee, goal ? goal : UINT32_MAX, false);
    if (flow.reached)
        return VERDICT_YES;
    return flow.forwards || (flow.is_open && goal && !is_start) ? VERDICT_MAYBE : VERDICT_NO;
}

static enum verdict judge(struct pe_image *image, const struct pe_plan *plan, uint32_t offset,
                          struct code_map *code, uint64_t candidate, bool is_first)
{
    struct frame caller;
    struct frame_walker *walker = code->find(code, candidate - 1, &caller);
    struct pe_image *home = walker ? pe_image_of(walker) : NULL;
    /* Nothing can check a return into generated code. */
    if (!home)
        return is_first && walker ? VERDICT_MAYBE : VERDICT_NO;
    uint32_t goal = home != image ? 0 : plan->function ? plan->function : offset;
    enum verdict verdict = map_get(&home->call_sites, caller.offset, goal);
    if (!verdict) {
        verdict = judge_call(home, (uint32_t)caller.offset + 1, goal, plan->function);
        map_put(&home->call_sites, caller.offset, goal, verdict);
    }
    return verdict;
}

bool x86_search_return_address(struct pe_image *image, const struct pe_plan *plan, uint32_t offset,
                               struct walk *walk)
{
    enum verdict needed = plan->rule.flags & RULE_GUESSED ? VERDICT_YES : VERDICT_MAYBE;
    uint64_t *top = &walk->registers.values[REGISTER_SP];
    uint64_t first = *top + (uint64_t)plan->rule.cfa.offset - 4;
    for (uint64_t skipped = 0; walk->code && skipped < 4ULL * MAX_WORDS_SEARCHED; skipped += 4) {
        uint64_t candidate;
        if (!walk_read_word(walk, first + skipped, &candidate))
            return false;
        if (judge(image, plan, offset, walk->code, candidate, !skipped) >= needed) {
            *top += skipped;
            return true;
        }
    }
    walk->end = STACK_CUT_BAD_UNWIND_INFO;
    return false;
}

static bool is_context(struct walk *walk, uint64_t address)
{
    uint64_t flags, selector, top;
    /* CONTEXT_CONTROL for x86, and the code segment of user mode on WoW64 or on 32-bit Windows. */
    return walk_read_word(walk, address, &flags) && (flags & 0x00ffff81) == 0x10001 &&
           walk_read_word(walk, address + CONTEXT_AT_CS, &selector) &&
           ((uint16_t)selector == 0x23 || (uint16_t)selector == 0x1b) &&
           walk_read_word(walk, address + CONTEXT_AT_SP, &top) && top > address;
}

enum step x86_search_context(struct frame *frame, struct walk *walk)
{
    for (int32_t at = 0; at < 4 * MAX_WORDS_BELOW_CONTEXT; at += 4) {
        if (!is_context(walk, walk->registers.values[REGISTER_SP] + (uint64_t)at))
            continue;
        struct frame_state state = {.word_size = 4};
        state.registers[REGISTER_DI] = rule_load(REGISTER_SP, at + CONTEXT_AT_DI);
        state.registers[REGISTER_SI] = rule_load(REGISTER_SP, at + CONTEXT_AT_SI);
        state.registers[REGISTER_BX] = rule_load(REGISTER_SP, at + CONTEXT_AT_BX);
        state.registers[REGISTER_BP] = rule_load(REGISTER_SP, at + CONTEXT_AT_BP);
        state.registers[REGISTER_IP] = rule_load(REGISTER_SP, at + CONTEXT_AT_IP);
        state.registers[REGISTER_SP] = rule_load(REGISTER_SP, at + CONTEXT_AT_SP);
        struct rule rule = frame_state_rule(&state, RULE_SIGNAL);
        return rule_apply(&rule, frame, walk);
    }
    return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
}
