/* Works out how to leave a frame of 32-bit code: by the PDB's frame data, or else by the code. */
#include "arch/pe_rules.h"

#include "arch/frame_rules.h"
#include "arch/x86/emulator.h"
#include "arch/x86/pe/control_flow.h"
#include "arch/x86/pe/frame_program.h"
#include "arch/x86/pe/idioms.h"
#include "arch/x86/pe/lookahead.h"
#include "base/compiler.h"

enum {
    MAX_FRAME_SIZE = 1 << 30,
};

/* One address, with what the code after it tells. */
struct site {
    struct pe_rules *rules;
    uint64_t offset;
    enum lookahead_result ahead;
    struct rule ahead_rule;
};

static struct rule standard_frame(uint8_t flags)
{
    struct rule rule = rule_for_frame_pointer(4);
    rule.flags = flags;
    return rule;
}

static bool counts_from_stack_pointer(const struct rule *rule)
{
    return rule_value_is_sum(rule->cfa, REGISTER_SP);
}

/* How far above the stack pointer the return address lies, at least. Frame data leaves out the
 * arguments of calls. The code before the address counts them right where callees drop their own,
 * and the code after it where they do not. */
static int32_t min_height(const struct site *site, const struct frame_data *frame,
                          int32_t fixed_size)
{
    if (frame->position < frame->prologue_size && frame->function)
        return x86_count_pushes(site->rules, frame->function, site->offset, true).bytes;
    int32_t height = fixed_size;
    if (frame->is_in_order) {
        uint64_t body = site->offset - frame->position + frame->prologue_size;
        height += x86_count_pushes(site->rules, body, site->offset, false).bytes;
    }
    if (site->ahead == LOOKAHEAD_FAILED || !counts_from_stack_pointer(&site->ahead_rule))
        return height;
    return MAX(height, site->ahead_rule.cfa.offset - 4);
}

/* An FPO record does not say which registers the prologue saves. */
static struct rule rule_from_fpo(const struct site *site, const struct frame_data *frame,
                                 struct rule_value return_address)
{
    uint32_t done = MIN(frame->position, frame->prologue_size);
    struct x86_pushes pushes =
        x86_count_pushes(site->rules, frame->function, (uint64_t)frame->function + done, true);
    struct emulator state;
    emulator_init(&state, 4, X86_ABI_WINDOWS);
    state.registers[REGISTER_SP] = return_address;
    for (unsigned id = REGISTER_BX; id <= REGISTER_DI; id++) {
        if (id == REGISTER_SP)
            continue;
        if (pushes.depths[id])
            state.registers[id] = rule_value_load(return_address, -pushes.depths[id]);
        else if (done < frame->position && (id != REGISTER_BP || frame->uses_frame_pointer))
            state.registers[id] = RULE_UNKNOWN_VALUE;
    }
    return emulator_return(&state, 0);
}

static bool plan_from_frame_data(const struct site *site, struct pe_plan *plan)
{
    struct pe_rules *rules = site->rules;
    struct frame_data frame;
    if (!rules->find_frame_data(rules, site->offset, &frame))
        return false;
    if (frame.has_standard_frame) {
        plan->rule = standard_frame(0);
        return frame.position >= frame.prologue_size;
    }
    if (frame.locals_size > MAX_FRAME_SIZE)
        return false;
    int32_t fixed_size = (int32_t)(frame.locals_size + frame.saved_size);
    int32_t height = min_height(site, &frame, fixed_size);
    struct frame_program_inputs inputs = {
        &frame, rule_value_add(rule_sum(REGISTER_SP, height), -fixed_size),
        rule_sum(REGISTER_SP, height)};
    /* MSVC asks for a search even where EBP tells the place, as in frames that it aligns. */
    uint64_t body = frame.function ? x86_frame_setup(rules->code, frame.function) : 0;
    if (body && x86_reach_within_frame(rules->code, body, site->offset).is_reached)
        inputs.return_address = rule_sum(REGISTER_BP, 4);
    if (!frame.program)
        plan->rule = rule_from_fpo(site, &frame, inputs.return_address);
    else if (!frame_program_rule(&inputs, &plan->rule))
        return false;
    bool is_confirmed = site->ahead == LOOKAHEAD_KNOWN_CALLS &&
                        counts_from_stack_pointer(&site->ahead_rule) &&
                        site->ahead_rule.cfa.offset == plan->rule.cfa.offset;
    if (counts_from_stack_pointer(&plan->rule) && !is_confirmed) {
        plan->method = PE_METHOD_SCAN;
        plan->function = frame.function;
    }
    return true;
}

static bool pops_bp_last(const struct rule *rule)
{
    for (const struct rule_value *value = rule->values; value < rule->values + rule->count;
         value++) {
        if (value->target == REGISTER_BP)
            return value->kind == RULE_VALUE_LOAD && value->base == rule->cfa.base &&
                   value->offset == (int64_t)rule->cfa.offset - 8;
    }
    return false;
}

static struct pe_plan plan_from_code(const struct site *site)
{
    struct pe_plan plan = {.rule = site->ahead_rule};
    bool returns = site->ahead != LOOKAHEAD_FAILED;
    if (returns && plan.rule.cfa.base == REGISTER_BP)
        return plan;
    struct reachability flow = x86_reach_from_frame_setup(site->rules->code, site->offset);
    /* The cases of a switch cannot be followed from the prologue, but they share its epilogue. */
    if (flow.is_reached || (flow.is_incomplete && returns && pops_bp_last(&plan.rule)))
        return (struct pe_plan){.rule = standard_frame(0)};
    if (!returns || !counts_from_stack_pointer(&plan.rule))
        return (struct pe_plan){.rule = standard_frame(RULE_GUESSED)};
    plan.rule.flags |= RULE_GUESSED;
    plan.method = site->ahead == LOOKAHEAD_UNKNOWN_CALLS ? PE_METHOD_SCAN : PE_METHOD_RULE;
    return plan;
}

static struct rule rule_in_probe(int32_t height)
{
    struct emulator state;
    emulator_init(&state, 4, X86_ABI_WINDOWS);
    emulator_adjust_stack(&state, height);
    return height < 0 ? rule_ending(STACK_CUT_NO_UNWIND_INFO) : emulator_return(&state, 0);
}

struct pe_plan pe_rules_plan_32(struct pe_rules *rules, uint64_t offset, bool interrupted,
                                bool ignores_table)
{
    int32_t height;
    if (interrupted && x86_is_in_probe(rules->code, offset, &height))
        return (struct pe_plan){.rule = rule_in_probe(height)};
    struct site site = {.rules = rules, .offset = offset};
    site.ahead = lookahead_find_rule(rules, offset + !interrupted, interrupted, &site.ahead_rule);
    /* This serves for prologues and epilogues too, where frame data does not hold. */
    if (site.ahead == LOOKAHEAD_NO_CALLS && !ignores_table)
        return (struct pe_plan){.rule = site.ahead_rule};
    struct pe_plan plan = {0};
    if (!ignores_table && plan_from_frame_data(&site, &plan))
        return plan;
    return plan_from_code(&site);
}
