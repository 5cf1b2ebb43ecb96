#include "unwind/pe/pe_walker.h"

#include "arch/registers.h"
#include "unwind/pe/frame_state.h"
#include "unwind/pe/lookahead.h"
#include "unwind/pe/opcode.h"
#include "unwind/pe/unwind_codes.h"
#include "unwind/pe/x86_plan.h"
#include "unwind/pe/x86_search.h"

static struct cursor bytes_at(struct pe_code *code, uint32_t address)
{
    return pe_file_at(CONTAINER_OF(code, struct pe_image, code)->file, address);
}

static enum pe_place place(struct pe_code *code, uint32_t address)
{
    struct pe_image *image = CONTAINER_OF(code, struct pe_image, code);
    if (code->word_size == 4)
        return x86_plan_place(image, address);
    struct pe_function function;
    if (!pe_function_find(image->file, address, &function))
        return PE_PLACE_UNLISTED;
    bool is_entry = function.start == address && unwind_codes_start_bare(code, function);
    return is_entry ? PE_PLACE_ENTRY : PE_PLACE_INSIDE;
}

static struct rule find_x64_rule(struct pe_image *image, uint32_t offset, const struct walk *walk)
{
    uint32_t address = offset + !walk->interrupted;
    struct pe_function function;
    bool is_listed = pe_function_find(image->file, offset, &function);
    if (is_listed && !walk->doubts_table)
        return unwind_codes_rule(&image->code, function, address, walk->interrupted);
    /* A function without an entry must leave the stack alone, but hand-written ones do not. */
    struct rule rule;
    enum lookahead_result result =
        lookahead_find_rule(&image->code, &image->dropped, address, walk->interrupted, &rule);
    if (result != LOOKAHEAD_FAILED) {
        rule.flags |= is_listed || result != LOOKAHEAD_NO_CALLS ? RULE_GUESSED : 0;
        return rule;
    }
    if (is_listed || !walk->interrupted)
        return rule_ending(is_listed ? STACK_CUT_BAD_UNWIND_INFO : STACK_CUT_NO_UNWIND_INFO);
    return frame_state_return(frame_state_now(8), walk->doubts_table ? RULE_GUESSED : 0);
}

static struct pe_plan find_plan(struct pe_image *image, uint32_t offset, const struct walk *walk,
                                bool doubts_table)
{
    const struct pe_section *section = pe_file_section(image->file, offset);
    uint32_t callee;
    if (!walk->interrupted &&
        (!section || !section->is_code || !opcode_follows_call(&image->code, offset + 1, &callee)))
        return (struct pe_plan){.rule.flags = RULE_NO_CALL};
    if (!section && image->code.word_size == 8 &&
        image_is_cfg_dispatch(image->file->stamp.size, offset))
        return (struct pe_plan){.rule = frame_state_return(frame_state_now(8), 0)};
    if (!section)
        return (struct pe_plan){.rule = rule_ending(STACK_CUT_NO_UNWIND_INFO)};
    enum landmark landmark = landmarks_find(&image->landmarks, image->file, &image->code, offset);
    if (landmark == LANDMARK_ROOT)
        return (struct pe_plan){.rule = rule_ending(STACK_WHOLE)};
    if (image->code.word_size == 4) {
        if (landmark == LANDMARK_DISPATCHER)
            return (struct pe_plan){.method = PE_METHOD_CONTEXT};
        return x86_plan_find(image, offset, walk->interrupted, doubts_table);
    }
    struct pe_plan plan = {.rule = find_x64_rule(image, offset, walk)};
    /* Wine 8 has no machine frame here, but makes up an ordinary one before it calls. */
    if (landmark == LANDMARK_DISPATCHER && !(plan.rule.flags & RULE_SIGNAL)) {
        if (walk->interrupted)
            plan.rule = rule_ending(STACK_CUT_NO_UNWIND_INFO);
        plan.rule.flags |= RULE_SIGNAL;
    }
    return plan;
}

static const struct pe_plan *plan_for(struct pe_image *image, uint32_t offset,
                                      const struct walk *walk, bool doubts_table)
{
    uint64_t variant = walk->interrupted + 2U * doubts_table;
    const struct pe_plan *plan = map_get_pointer(&image->plans, offset, variant);
    if (!plan) {
        struct pe_plan found = find_plan(image, offset, walk, doubts_table);
        size_t size = offsetof(struct pe_plan, rule) + rule_size(&found.rule);
        plan =
            (const void *)intern_get(&image->storage, intern_bytes(&image->storage, &found, size));
        map_put_pointer(&image->plans, offset, variant, (void *)plan);
    }
    return plan;
}

static enum step step_x86(struct pe_image *image, const struct pe_plan *plan, struct frame *frame,
                          struct walk *walk)
{
    uint32_t offset = (uint32_t)frame->offset;
    /* Frame data may count from EBX, which a callee without frame data has lost. */
    if (plan->rule.cfa.kind == RULE_VALUE_SUM &&
        !(walk->registers.known & REGISTER_BIT(plan->rule.cfa.base)))
        plan = plan_for(image, offset, walk, true);
    if (plan->method == PE_METHOD_CONTEXT)
        return x86_search_context(frame, walk);
    bool is_guess = plan->rule.flags & RULE_GUESSED;
    if (is_guess && walk->code && !image->has_approximated) {
        image->has_approximated = true;
        image->source->on_approximate(image->source);
    }
    if (plan->method == PE_METHOD_RULE || x86_search_return_address(image, plan, offset, walk))
        return rule_apply(&plan->rule, frame, walk);
    if (!is_guess)
        return STEP_LAST;
    struct rule chain = x86_plan_standard_frame(RULE_GUESSED);
    return rule_apply(&chain, frame, walk);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct pe_image *image = CONTAINER_OF(walker, struct pe_image, walker);
    if (walk->registers.word_size != image->code.word_size)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    const struct pe_plan *plan = plan_for(image, (uint32_t)frame->offset, walk, walk->doubts_table);
    return image->code.word_size == 4 ? step_x86(image, plan, frame, walk)
                                      : rule_apply(&plan->rule, frame, walk);
}

struct pe_image *pe_image_of(struct frame_walker *walker)
{
    return walker->step == step ? CONTAINER_OF(walker, struct pe_image, walker) : NULL;
}

static void destroy(struct frame_walker *walker)
{
    struct pe_image *image = CONTAINER_OF(walker, struct pe_image, walker);
    pdb_frames_deinit(&image->frames);
    map_deinit(&image->plans);
    map_deinit(&image->dropped);
    map_deinit(&image->call_sites);
    intern_deinit(&image->storage);
    free(image);
}

struct frame_walker *pe_walker_create(const struct pe_file *file, struct frame_data_source *source)
{
    struct pe_image *image = heap_allocate(1, sizeof(*image));
    image->walker = (struct frame_walker){step, destroy};
    image->code = (struct pe_code){file->word_size, bytes_at, place};
    image->file = file;
    image->landmarks = landmarks_read(file);
    image->source = source;
    return &image->walker;
}
