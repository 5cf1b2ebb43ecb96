#include "runtime/ruby/yjit.h"

#include "arch/yjit_frames.h"
#include "runtime/pages.h"
#include "unwind/rule_apply.h"

enum {
    REACH_BELOW = 64 << 10,
    REACH_ABOVE = 16 << 20,
    SAVED_REGISTERS = 3, /* yjit/src/codegen.rs: gen_entry_prologue */
    MAX_FRAME_WORDS = 32,
    STACK_ALIGNMENT = 16, /* at a call */
    MAX_VM_SIZE = 32 << 20,
    LAST_TO_FILL_LATE = 301,
    MAX_CALL_SITES = 4096,
};

enum call_site {
    CALL_SITE_OTHER = 1,
    CALL_SITE_INDIRECT,
};

void yjit_note_code(struct yjit *yjit, uint64_t address)
{
    if (!address)
        return;
    yjit->lowest = MIN(yjit->lowest ?: address, address);
    yjit->highest = MAX(yjit->highest, address);
}

bool yjit_holds(const struct yjit *yjit, uint64_t address)
{
    return yjit->highest && address + REACH_BELOW >= yjit->lowest &&
           address < yjit->highest + REACH_ABOVE;
}

uint64_t yjit_token(struct yjit *yjit)
{
    struct location location = {"[YJIT]", .file = ""};
    if (!jit_symbols_is_current(yjit->tokens, yjit->token))
        yjit->token =
            jit_symbols_add(yjit->tokens, &(struct frame_name){&location, 1, .kind = CODE_STUB});
    return yjit->token;
}

bool yjit_runs(const struct yjit *yjit, const struct native_stack *stack, size_t index)
{
    return index < stack->count && stack->frames[index].offset == yjit->token &&
           yjit_holds(yjit, stack->registers[index].values[REGISTER_IP]);
}

bool yjit_is_pushing(const struct yjit *yjit, const struct ruby_layout *layout,
                     const struct native_stack *stack, uint64_t frame)
{
    if (layout->version > LAST_TO_FILL_LATE || !yjit_runs(yjit, stack, 0))
        return false;
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(yjit->process, 0);
    return yjit_frame_may_be_stale(
        &code.code, stack->registers,
        (struct yjit_control_frame){frame, layout->frame.size, layout->frame.iseq});
}

static bool follows_indirect_call(struct yjit *yjit, uint64_t address)
{
    uint64_t known = map_get(&yjit->call_sites, address, 0);
    if (known)
        return known == CALL_SITE_INDIRECT;
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(yjit->process, 0);
    uint64_t target;
    bool is_indirect = code_follows_call(&code.code, address, &target) && !target;
    if (yjit->call_sites.count >= MAX_CALL_SITES)
        map_deinit(&yjit->call_sites);
    if (!pages_at(&code.pages, address).failed)
        map_put(&yjit->call_sites, address, 0, is_indirect ? CALL_SITE_INDIRECT : CALL_SITE_OTHER);
    return is_indirect;
}

static bool is_return_address(struct yjit *yjit, struct code_map *code, uint64_t address)
{
    /* Finding a word in the map would add its module to the recording. */
    if (address - yjit->vm_function + MAX_VM_SIZE > 2ULL * MAX_VM_SIZE)
        return false;
    struct frame frame, vm;
    return code->find(code, address, &frame) && code->find(code, yjit->vm_function, &vm) &&
           frame.module == vm.module && follows_indirect_call(yjit, address);
}

/* With --yjit-perf it also keeps a frame pointer. Otherwise it leaves that register alone. */
static struct rule rule_for(const struct registers *registers, uint64_t slot)
{
    int32_t size = (int32_t)(slot + RUBY_WORD - registers->values[REGISTER_SP]);
    struct rule rule = {.flags = RULE_GUESSED, .cfa = rule_sum(REGISTER_SP, size)};
    rule_set(&rule, REGISTER_IP, rule_load(RULE_BASE_CFA, -RUBY_WORD));
    if (registers->values[REGISTER_FP] == slot - RUBY_WORD)
        rule_set(&rule, REGISTER_FP, rule_load(RULE_BASE_CFA, -2 * RUBY_WORD));
    for (unsigned id = 0; id < REGISTER_IP; id++) {
        if (id != REGISTER_FP && id != REGISTER_SP &&
            (registers_preserved(RUBY_WORD) & REGISTER_BIT(id)))
            rule_set(&rule, id, RULE_UNKNOWN_VALUE);
    }
    return rule;
}

enum step yjit_step(struct yjit *yjit, struct frame *frame, struct walk *walk)
{
    if (!walk->code)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    uint64_t start = walk->registers.values[REGISTER_SP];
    for (uint64_t index = walk->interrupted ? 0 : SAVED_REGISTERS; index < MAX_FRAME_WORDS;
         index++) {
        uint64_t slot = start + index * RUBY_WORD, word;
        if ((slot + RUBY_WORD) % STACK_ALIGNMENT)
            continue;
        if (!walk_read_word(walk, slot, &word))
            return STEP_LAST;
        if (is_return_address(yjit, walk->code, word)) {
            struct rule rule = rule_for(&walk->registers, slot);
            return rule_apply(&rule, frame, walk);
        }
    }
    return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
}

void yjit_deinit(struct yjit *yjit)
{
    map_deinit(&yjit->call_sites);
}
