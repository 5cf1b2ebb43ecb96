#include "unwind/pe/pe_walker.h"

#include "arch/frame_rules.h"
#include "arch/pe_rules.h"
#include "base/intern.h"
#include "format/pdb/pdb_frames.h"
#include "format/pe/pe_code.h"
#include "format/pe/pe_functions.h"
#include "unwind/pe/ntdll_entries.h"
#include "unwind/rule_apply.h"

enum {
    MAX_WORDS_SCANNED = 64,
};

struct pe_image {
    struct frame_walker walker;
    struct pe_code code;
    struct pe_rules rules;
    struct ntdll_entries ntdll;

    struct frame_data_source *source;
    bool has_asked_for_pdb;
    bool has_approximated;
    struct pdb_file *pdb;
    struct pdb_frames frames;

    struct map plans;      /* by offset, and by how the walk came there */
    struct map call_sites; /* the call_match of each return address, by the function in question */
    struct intern_table storage;
};

/* Whether a call can have led to the frame that is being left. */
enum call_match {
    CALL_MATCH_NO = 1,
    CALL_MATCH_MAYBE,
    CALL_MATCH_YES,
};

static bool find_frame_data(struct pe_rules *rules, uint64_t address, struct frame_data *data)
{
    struct pe_image *image = CONTAINER_OF(rules, struct pe_image, rules);
    if (!image->has_asked_for_pdb) {
        image->has_asked_for_pdb = true;
        image->pdb = image->source->open(image->source);
        if (image->pdb)
            pdb_frames_read(&image->frames, image->pdb);
    }
    struct pdb_file *pdb = image->pdb;
    uint32_t original = pdb ? pdb_file_original_address(pdb, (uint32_t)address) : 0;
    const struct pdb_frame *function;
    const struct pdb_frame *record =
        original ? pdb_frames_find(&image->frames, original, &function) : NULL;
    if (!record)
        return false;
    uint32_t position = original - record->start;
    *data = (struct frame_data){
        .program = record->kind == PDB_FRAME_PROGRAM ? pdb_file_string(pdb, record->program) : NULL,
        .has_standard_frame = record->kind == PDB_FRAME_STANDARD,
        .uses_frame_pointer = record->uses_bp,
        .is_in_order = pdb_file_image_address(pdb, record->start) == address - position,
        .locals_size = record->locals_size,
        .saved_size = record->saved_size,
        .parameters_size = record->parameters_size,
        .prologue_size = record->prologue_size,
        .position = position,
        .function = function ? pdb_file_image_address(pdb, function->start) : 0,
    };
    return true;
}

static enum code_place place(struct code *code, uint64_t address)
{
    struct pe_image *image = CONTAINER_OF(code, struct pe_image, code.code);
    if (address > UINT32_MAX)
        return CODE_PLACE_UNLISTED;
    bool is_entry;
    if (code->word_size == 4) {
        struct frame_data data;
        if (!find_frame_data(&image->rules, address, &data))
            return CODE_PLACE_UNLISTED;
        is_entry = data.function == address;
    } else {
        struct pe_function function;
        if (!pe_function_find(image->code.file, (uint32_t)address, &function))
            return CODE_PLACE_UNLISTED;
        is_entry = function.start == address &&
                   pe_rules_is_entry(code, function.start, function.unwind_info);
    }
    return is_entry ? CODE_PLACE_ENTRY : CODE_PLACE_INSIDE;
}

static struct rule find_rule_64(struct pe_image *image, uint32_t offset, const struct walk *walk)
{
    uint32_t address = offset + !walk->interrupted;
    struct pe_function function;
    bool is_listed = pe_function_find(image->code.file, offset, &function);
    if (is_listed && !walk->ignores_table)
        return pe_rules_from_unwind_info(&image->code.code, function.start, function.unwind_info,
                                         address, walk->interrupted);
    /* A function without an entry must leave the stack alone, but hand-written ones do not. */
    struct rule rule;
    if (pe_rules_infer_64(&image->rules, address, walk->interrupted, &rule)) {
        rule.flags |= is_listed ? RULE_GUESSED : 0;
        return rule;
    }
    if (is_listed || !walk->interrupted)
        return rule_ending(is_listed ? STACK_CUT_BAD_UNWIND_INFO : STACK_CUT_NO_UNWIND_INFO);
    return rule_for_leaf(8, walk->ignores_table ? RULE_GUESSED : 0);
}

static bool follows_call(struct code *code, uint64_t address, uint64_t *callee)
{
    return code_is_executable(code, address - 1) && code_follows_call(code, address, callee);
}

static struct pe_plan find_plan(struct pe_image *image, uint32_t offset, const struct walk *walk,
                                bool ignores_table)
{
    const struct pe_file *file = image->code.file;
    uint64_t callee;
    if (!walk->interrupted && !follows_call(&image->code.code, offset + 1ULL, &callee))
        return (struct pe_plan){.rule.flags = RULE_NO_CALL};
    if (!pe_file_section(file, offset)) {
        bool is_leaf = file->word_size == 8 && image_is_cfg_dispatch(file->stamp.size, offset);
        return (struct pe_plan){.rule = is_leaf ? rule_for_leaf(8, 0)
                                                : rule_ending(STACK_CUT_NO_UNWIND_INFO)};
    }
    enum ntdll_entry entry = ntdll_entries_find(&image->ntdll, file, &image->code.code, offset);
    if (entry == NTDLL_ENTRY_ROOT)
        return (struct pe_plan){.rule = rule_ending(STACK_WHOLE)};
    if (file->word_size == 4) {
        if (entry == NTDLL_ENTRY_DISPATCHER)
            return (struct pe_plan){.method = PE_METHOD_CONTEXT};
        return pe_rules_plan_32(&image->rules, offset, walk->interrupted, ignores_table);
    }
    struct pe_plan plan = {.rule = find_rule_64(image, offset, walk)};
    /* Wine 8 has no machine frame here, but makes up an ordinary one before it calls. */
    if (entry == NTDLL_ENTRY_DISPATCHER && !(plan.rule.flags & RULE_SIGNAL)) {
        if (walk->interrupted)
            plan.rule = rule_ending(STACK_CUT_NO_UNWIND_INFO);
        plan.rule.flags |= RULE_SIGNAL;
    }
    return plan;
}

static const struct pe_plan *plan_for(struct pe_image *image, uint32_t offset,
                                      const struct walk *walk, bool ignores_table)
{
    uint64_t variant = walk->interrupted + 2U * ignores_table;
    const struct pe_plan *plan = map_get_pointer(&image->plans, offset, variant);
    if (!plan) {
        struct pe_plan found = find_plan(image, offset, walk, ignores_table);
        size_t size = offsetof(struct pe_plan, rule) + rule_size(&found.rule);
        plan =
            (const void *)intern_get(&image->storage, intern_bytes(&image->storage, &found, size));
        map_put_pointer(&image->plans, offset, variant, (void *)plan);
    }
    return plan;
}

/* `goal` lies in the frame's function, and is 0 if that is in another image. */
static enum call_match match_call(struct code *code, uint64_t address, uint32_t goal, bool is_start)
{
    uint64_t callee;
    if (!follows_call(code, address, &callee))
        return CALL_MATCH_NO;
    /* A hook may call beyond the image. */
    if (!callee || !code->at(code, callee).left)
        return CALL_MATCH_MAYBE;
    struct reachability flow = pe_rules_reach(code, callee, goal ? goal : UINT32_MAX);
    if (flow.is_reached)
        return CALL_MATCH_YES;
    return flow.may_tail_call || (flow.is_incomplete && goal && !is_start) ? CALL_MATCH_MAYBE
                                                                           : CALL_MATCH_NO;
}

static enum call_match match_candidate(struct pe_image *image, const struct pe_plan *plan,
                                       uint32_t offset, struct code_map *code, uint64_t candidate,
                                       bool is_first)
{
    struct frame caller;
    struct frame_walker *walker = code->find(code, candidate - 1, &caller);
    /* Nothing can check a return into generated code. */
    if (!walker || walker->step != image->walker.step)
        return is_first && walker ? CALL_MATCH_MAYBE : CALL_MATCH_NO;
    struct pe_image *home = CONTAINER_OF(walker, struct pe_image, walker);
    uint32_t goal = home != image ? 0 : plan->function ? plan->function : offset;
    enum call_match match = map_get(&home->call_sites, caller.offset, goal);
    if (!match) {
        match = match_call(&home->code.code, caller.offset + 1, goal, plan->function);
        map_put(&home->call_sites, caller.offset, goal, match);
    }
    return match;
}

/* Moves the walk's stack pointer up until the plan's rule finds a return address whose call can
 * have led to the frame. On failure it sets `walk->end`. */
static bool scan_for_return_address(struct pe_image *image, const struct pe_plan *plan,
                                    uint32_t offset, struct walk *walk)
{
    enum call_match needed = plan->rule.flags & RULE_GUESSED ? CALL_MATCH_YES : CALL_MATCH_MAYBE;
    uint64_t *top = &walk->registers.values[REGISTER_SP];
    uint64_t first = *top + (uint64_t)plan->rule.cfa.offset - 4;
    for (uint64_t skipped = 0; walk->code && skipped < 4ULL * MAX_WORDS_SCANNED; skipped += 4) {
        uint64_t candidate;
        if (!walk_read_word(walk, first + skipped, &candidate))
            return false;
        if (match_candidate(image, plan, offset, walk->code, candidate, !skipped) >= needed) {
            *top += skipped;
            return true;
        }
    }
    walk->end = STACK_CUT_BAD_UNWIND_INFO;
    return false;
}

static enum step step_32(struct pe_image *image, const struct pe_plan *plan, struct frame *frame,
                         struct walk *walk)
{
    uint32_t offset = (uint32_t)frame->offset;
    /* Frame data may count from a register that a callee without frame data has lost. */
    if (plan->rule.cfa.kind == RULE_VALUE_SUM &&
        !(walk->registers.known & REGISTER_BIT(plan->rule.cfa.base)))
        plan = plan_for(image, offset, walk, true);
    struct rule rule;
    if (plan->method == PE_METHOD_CONTEXT)
        return pe_rules_find_context(&walk->registers, walk->memory, &rule)
                   ? rule_apply(&rule, frame, walk)
                   : walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    bool is_guess = plan->rule.flags & RULE_GUESSED;
    if (is_guess && walk->code && !image->has_approximated) {
        image->has_approximated = true;
        image->source->on_approximate(image->source);
    }
    if (plan->method == PE_METHOD_RULE || scan_for_return_address(image, plan, offset, walk))
        return rule_apply(&plan->rule, frame, walk);
    if (!is_guess)
        return STEP_LAST;
    rule = rule_for_frame_pointer(4);
    rule.flags = RULE_GUESSED;
    return rule_apply(&rule, frame, walk);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct pe_image *image = CONTAINER_OF(walker, struct pe_image, walker);
    uint8_t word_size = image->code.code.word_size;
    if (walk->registers.word_size != word_size)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    const struct pe_plan *plan =
        plan_for(image, (uint32_t)frame->offset, walk, walk->ignores_table);
    return word_size == 4 ? step_32(image, plan, frame, walk)
                          : rule_apply(&plan->rule, frame, walk);
}

static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    const struct pe_file *file = CONTAINER_OF(walker, struct pe_image, walker)->code.file;
    for (struct cursor table = pe_function_table(file); table.left;) {
        struct pe_function part = pe_function_read(&table);
        if (!table.failed && pe_function_primary(file, part).start == offset)
            array_push(parts, (struct function_part){part.start, part.end});
    }
}

static void destroy(struct frame_walker *walker)
{
    struct pe_image *image = CONTAINER_OF(walker, struct pe_image, walker);
    pdb_frames_deinit(&image->frames);
    pe_rules_deinit(&image->rules);
    map_deinit(&image->plans);
    map_deinit(&image->call_sites);
    intern_deinit(&image->storage);
    free(image);
}

struct frame_walker *pe_walker_create(const struct pe_file *file, struct frame_data_source *source)
{
    struct pe_image *image = heap_allocate(1, sizeof(*image));
    image->walker = (struct frame_walker){step, .destroy = destroy, .list_parts = list_parts};
    image->code = pe_code_of(file);
    image->code.code.place = place;
    image->rules = (struct pe_rules){&image->code.code, .find_frame_data = find_frame_data};
    image->ntdll = ntdll_entries_read(file);
    image->source = source;
    return &image->walker;
}
