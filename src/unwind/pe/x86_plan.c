#include "unwind/pe/x86_plan.h"

#include "arch/registers.h"
#include "unwind/pe/frame_program.h"
#include "unwind/pe/frame_state.h"
#include "unwind/pe/lookahead.h"
#include "unwind/pe/x86_idioms.h"

enum {
    MAX_FRAME_SIZE = 1 << 30,
};

/* One address, with what the code after it tells. */
struct site {
    struct pe_image *image;
    uint32_t offset;
    enum lookahead_result ahead;
    struct rule ahead_rule;
};

/* A record of frame data, placed in the image. */
struct placed_frame {
    const struct pdb_frame *record;
    uint32_t function; /* 0 if unknown */
    uint32_t position; /* of the address within the record */
    bool is_in_order;  /* the code from the record's start to the address was not rearranged */
};

static bool find_frame(struct pe_image *image, uint32_t address, struct placed_frame *frame)
{
    if (!image->has_asked_for_pdb) {
        image->has_asked_for_pdb = true;
        image->pdb = image->source->open(image->source);
        if (image->pdb)
            pdb_frames_read(&image->frames, image->pdb);
    }
    uint32_t original = image->pdb ? pdb_file_original_address(image->pdb, address) : 0;
    const struct pdb_frame *function;
    frame->record = original ? pdb_frames_find(&image->frames, original, &function) : NULL;
    if (!frame->record)
        return false;
    frame->function = function ? pdb_file_image_address(image->pdb, function->start) : 0;
    frame->position = original - frame->record->start;
    frame->is_in_order =
        pdb_file_image_address(image->pdb, frame->record->start) == address - frame->position;
    return true;
}

enum pe_place x86_plan_place(struct pe_image *image, uint32_t address)
{
    struct placed_frame frame;
    if (!find_frame(image, address, &frame))
        return PE_PLACE_UNLISTED;
    return frame.function == address ? PE_PLACE_ENTRY : PE_PLACE_INSIDE;
}

struct rule x86_plan_standard_frame(uint8_t flags)
{
    struct rule rule = rule_for_frame_pointer(4);
    rule.flags = flags;
    return rule;
}

static bool counts_from(const struct rule *rule, enum register_id id)
{
    return rule->cfa.kind == RULE_VALUE_SUM && rule->cfa.base == id;
}

/* How far above the stack pointer the return address lies, at least. Frame data leaves out the
 * arguments of calls. The code before the address counts them right where callees drop their own,
 * and the code after it where they do not. */
static int32_t min_height(const struct site *site, const struct placed_frame *frame,
                          int32_t fixed_size)
{
    struct pe_image *image = site->image;
    uint32_t prologue_size = frame->record->prologue_size;
    if (frame->position < prologue_size && frame->function)
        return x86_count_pushes(&image->code, &image->dropped, frame->function, site->offset, true)
            .bytes;
    int32_t height = fixed_size;
    if (frame->is_in_order) {
        uint32_t body = site->offset - frame->position + prologue_size;
        height += x86_count_pushes(&image->code, &image->dropped, body, site->offset, false).bytes;
    }
    if (site->ahead == LOOKAHEAD_FAILED || !counts_from(&site->ahead_rule, REGISTER_SP))
        return height;
    return MAX(height, site->ahead_rule.cfa.offset - 4);
}

/* An FPO record does not say which registers the prologue saves. */
static struct rule rule_from_fpo(const struct site *site, const struct placed_frame *frame,
                                 struct rule_value return_address)
{
    struct pe_image *image = site->image;
    uint32_t done = MIN(frame->position, (uint32_t)frame->record->prologue_size);
    struct x86_pushes pushes = x86_count_pushes(&image->code, &image->dropped, frame->function,
                                                frame->function + done, true);
    struct frame_state state = frame_state_now(4);
    state.registers[REGISTER_SP] = return_address;
    for (unsigned id = REGISTER_BX; id <= REGISTER_DI; id++) {
        if (id == REGISTER_SP)
            continue;
        if (pushes.depths[id])
            state.registers[id] = frame_state_load(return_address, -pushes.depths[id]);
        else if (done < frame->position && (id != REGISTER_BP || frame->record->uses_bp))
            state.registers[id] = (struct rule_value){0};
    }
    return frame_state_return(state, 0);
}

static bool plan_from_frame_data(const struct site *site, struct pe_plan *plan)
{
    struct pe_image *image = site->image;
    struct placed_frame frame;
    if (!find_frame(image, site->offset, &frame))
        return false;
    const struct pdb_frame *record = frame.record;
    if (record->kind == PDB_FRAME_STANDARD) {
        plan->rule = x86_plan_standard_frame(0);
        return frame.position >= record->prologue_size;
    }
    if (record->locals_size > MAX_FRAME_SIZE)
        return false;
    int32_t fixed_size = (int32_t)(record->locals_size + record->saved_size);
    int32_t height = min_height(site, &frame, fixed_size);
    struct frame_program_inputs inputs = {
        record, frame_state_add(rule_sum(REGISTER_SP, height), -fixed_size),
        rule_sum(REGISTER_SP, height)};
    /* MSVC asks for a search even where EBP tells the place, as in frames that it aligns. */
    uint32_t body = frame.function ? x86_frame_setup(&image->code, frame.function) : 0;
    if (body && flow_towards(&image->code, body, site->offset, true).reached)
        inputs.return_address = rule_sum(REGISTER_BP, 4);
    if (record->kind == PDB_FRAME_FPO)
        plan->rule = rule_from_fpo(site, &frame, inputs.return_address);
    else if (!frame_program_rule(pdb_file_string(image->pdb, record->program), &inputs,
                                 &image->storage, &plan->rule))
        return false;
    bool is_confirmed = site->ahead == LOOKAHEAD_KNOWN_CALLS &&
                        counts_from(&site->ahead_rule, REGISTER_SP) &&
                        site->ahead_rule.cfa.offset == plan->rule.cfa.offset;
    if (counts_from(&plan->rule, REGISTER_SP) && !is_confirmed) {
        plan->method = PE_METHOD_SEARCH;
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
    struct flow flow = x86_flow_from_frame_setup(&site->image->code, site->offset);
    /* The cases of a switch cannot be followed from the prologue, but they share its epilogue. */
    if (flow.reached || (flow.is_open && returns && pops_bp_last(&plan.rule)))
        return (struct pe_plan){.rule = x86_plan_standard_frame(0)};
    if (!returns || !counts_from(&plan.rule, REGISTER_SP))
        return (struct pe_plan){.rule = x86_plan_standard_frame(RULE_GUESSED)};
    plan.rule.flags |= RULE_GUESSED;
    plan.method = site->ahead == LOOKAHEAD_UNKNOWN_CALLS ? PE_METHOD_SEARCH : PE_METHOD_RULE;
    return plan;
}

static struct rule rule_in_probe(int32_t height)
{
    struct frame_state state = frame_state_now(4);
    state.registers[REGISTER_SP].offset = height;
    return height < 0 ? rule_ending(STACK_CUT_NO_UNWIND_INFO) : frame_state_return(state, 0);
}

struct pe_plan x86_plan_find(struct pe_image *image, uint32_t offset, bool interrupted,
                             bool doubts_table)
{
    int32_t height;
    if (interrupted && x86_is_in_probe(&image->code, offset, &height))
        return (struct pe_plan){.rule = rule_in_probe(height)};
    struct site site = {.image = image, .offset = offset};
    site.ahead = lookahead_find_rule(&image->code, &image->dropped, offset + !interrupted,
                                     interrupted, &site.ahead_rule);
    /* This serves for prologues and epilogues too, where frame data does not hold. */
    if (site.ahead == LOOKAHEAD_NO_CALLS && !doubts_table)
        return (struct pe_plan){.rule = site.ahead_rule};
    struct pe_plan plan = {0};
    if (!doubts_table && plan_from_frame_data(&site, &plan))
        return plan;
    return plan_from_code(&site);
}
