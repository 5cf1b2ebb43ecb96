/* Code that loads the stack pointer and does not return to its caller: longjmp, the landing of an
 * exception, and a switch between fibers. Its table is missing, ignores the load, or describes the
 * place that it jumps to as if that were its caller.
 *
 * Up to the load, the callers are those on the old stack. After it, they are the frames that a
 * switch will return to. A one-way jump has none. */
#include "arch/sysv_rules.h"

#include "arch/x86/emulator.h"
#include "arch/x86/sysv/straight_run.h"

enum {
    MAX_INSTRUCTIONS_TO_LANDING = 64,
    MAX_INSTRUCTIONS_IN_HOOK = 8,
};

/* The end of a run, from the instruction that loads the stack pointer. */
struct stack_load {
    struct straight_run run;
    size_t index;
    size_t after_calls; /* no call lies between this index and the run's end */
    bool has_table;
    struct rule row; /* the table's, at the load */
};

/* GCC has a function that uses __builtin_eh_return save the two registers that carry an exception
 * to its handler, although no caller expects them to be preserved. */
static bool saves_exception_registers(const struct rule *rule)
{
    return !rule->flags && rule_lists(rule, REGISTER_AX) && rule_lists(rule, REGISTER_DX);
}

/* As _Unwind_DebugHook, on which debuggers set a breakpoint. */
static bool does_nothing(struct code *code, uint64_t function)
{
    struct x86_instruction at = {.next = function};
    for (int count = 0; count < MAX_INSTRUCTIONS_IN_HOOK && x86_is_straight(&at); count++)
        at = x86_decode(code, at.next);
    return at.kind == X86_RETURN;
}

enum landing_stage sysv_landing_stage(struct code *code, uint64_t address, const struct rule *row)
{
    if (!saves_exception_registers(row))
        return LANDING_NONE;
    enum landing_stage stage = LANDING_CALLERS_LOST;
    struct x86_instruction at = {.next = address};
    for (int count = 0; count < MAX_INSTRUCTIONS_TO_LANDING; count++) {
        at = x86_decode(code, at.kind == X86_JUMP ? at.target : at.next);
        /* The store of the handler's address, at the frame pointer plus an offset, is yet to come.
         */
        if (at.kind == X86_STORE && at.base == X86_NO_REGISTER)
            stage = LANDING_FRAME_OVERWRITTEN;
        if (x86_loads_stack_pointer(&at))
            return x86_loads_foreign_stack(&at) ? stage : LANDING_NONE;
        if (at.kind > X86_JUMP || (at.kind == X86_CALL && !does_nothing(code, at.target)))
            break;
    }
    return LANDING_NONE;
}

static bool ends_in_return(const struct stack_load *load)
{
    return straight_run_last(&load->run)->kind == X86_RETURN;
}

static bool stores_old_pointer(const struct stack_load *load)
{
    /* On i386, swapcontext makes its system call through a slot of the thread's control block. */
    size_t from = load->after_calls;
    const struct x86_instruction *call = &load->run.items[from - (from > 0)];
    if (from && !call->target && call->source == X86_NO_REGISTER && call->base == X86_NO_REGISTER)
        from = straight_run_after_calls(&load->run, 0, from - 1);
    return straight_run_stores_stack_pointer(&load->run, from, load->index + 1);
}

/* Whether the old context can be resumed. Some switches hand its pointer to the new one. */
static bool keeps_old_pointer(const struct stack_load *load)
{
    const struct x86_instruction *items = load->run.items;
    for (const struct x86_instruction *at = &items[load->after_calls]; at < &items[load->index];
         at++) {
        if (at->kind == X86_SUM && at->source == REGISTER_SP && !at->amount &&
            !x86_is_frame_register(at->destination))
            return true;
    }
    return stores_old_pointer(load) || items[load->index].kind == X86_OTHER; /* an exchange */
}

/* An epilogue may load the stack pointer too, from a copy that its prologue made. */
static bool may_be_epilogue(const struct stack_load *load)
{
    const struct straight_run *run = &load->run;
    for (size_t index = load->index; index < run->count; index++) {
        if (run->items[index].kind == X86_PUSH && run->items[load->index].kind != X86_SUM)
            return false;
    }
    return ends_in_return(load) && !keeps_old_pointer(load);
}

static bool describes_target(const struct stack_load *load)
{
    const struct x86_instruction *at = &load->run.items[load->index];
    return load->has_table && (rule_lists(&load->row, REGISTER_SP) ||
                               (at->kind == X86_LOAD && x86_loads_foreign_stack(at) &&
                                rule_value_is_sum(load->row.cfa, at->base)));
}

static bool leaves_the_frame(const struct stack_load *load, struct rule_table *table)
{
    const struct straight_run *run = &load->run;
    const struct x86_instruction *at = &run->items[load->index];
    if (!x86_loads_foreign_stack(at) && !(at->kind == X86_LOAD && stores_old_pointer(load)))
        return false;
    if (!load->has_table || describes_target(load))
        return true;
    /* A compiler may take back pushed arguments in this way, and then says how many there were. */
    struct rule next;
    if (rule_value_is_sum(load->row.cfa, REGISTER_SP))
        return !may_be_epilogue(load) || !table->find(table, at->next, &next) ||
               next.cfa.offset == load->row.cfa.offset;
    /* A frame of a dynamic size moves the stack pointer at will, but keeps its frame pointer. */
    return rule_value_is_sum(load->row.cfa, REGISTER_BP) && !ends_in_return(load) &&
           straight_run_writes(run, load->after_calls, run->count, REGISTER_BP);
}

/* Emulates from that index to the run's end, and through the return or jump there. */
static void run_to_end(const struct straight_run *run, size_t from, struct emulator *emulator)
{
    for (size_t index = from; index < run->count - 1; index++)
        emulator_step(emulator, &run->items[index]);
    const struct x86_instruction *last = straight_run_last(run);
    emulator->registers[REGISTER_IP] = last->kind == X86_RETURN
                                           ? emulator_pop(emulator, X86_NO_REGISTER)
                                           : emulator_value(emulator, last->source);
}

/* Whether the run ends with a return, or with a jump to the last word that it pops. */
static bool returns_on_new_stack(const struct stack_load *load, uint8_t word_size)
{
    struct emulator emulator;
    emulator_init(&emulator, word_size, X86_ABI_SYSV);
    run_to_end(&load->run, load->index + 1, &emulator);
    struct rule_value pointer = emulator.registers[REGISTER_SP];
    struct rule_value target = emulator.registers[REGISTER_IP];
    return ends_in_return(load) ||
           (rule_value_is_sum(pointer, REGISTER_SP) && target.kind == RULE_VALUE_LOAD &&
            target.base == REGISTER_SP && target.offset == pointer.offset - word_size);
}

static struct rule rule_after_load(const struct stack_load *load, uint8_t word_size)
{
    if ((!keeps_old_pointer(load) && !may_be_epilogue(load)) ||
        !returns_on_new_stack(load, word_size))
        return rule_ending(STACK_CUT_SWITCHED);
    struct emulator emulator;
    emulator_init(&emulator, word_size, X86_ABI_SYSV);
    run_to_end(&load->run, load->run.here, &emulator);
    struct rule rule = emulator_rule(&emulator, RULE_GUESSED);
    rule.flags |= RULE_RESUMES;
    return rule;
}

/* LLVM's libunwind writes the landing pad's address over the frames that it is about to drop. */
static bool may_overwrite_callers(const struct stack_load *load)
{
    const struct x86_instruction *items = load->run.items;
    for (const struct x86_instruction *at = &items[load->after_calls]; at < &items[load->run.here];
         at++) {
        if (at->kind == X86_STORE && !x86_is_frame_register(at->base))
            return !keeps_old_pointer(load);
    }
    return false;
}

static bool has_no_frame(const struct rule *row, uint8_t word_size)
{
    return rule_value_is_sum(row->cfa, REGISTER_SP) && row->cfa.offset == word_size;
}

/* A switch may lie just after a call that never returns. The table then ends there, or starts anew.
 */
static bool starts_after_calls(const struct stack_load *load, struct rule_table *table,
                               uint8_t word_size)
{
    uint64_t start = straight_run_address(&load->run, load->after_calls);
    struct rule row;
    if (!load->after_calls || !table->find(table, start - 1, &row) || has_no_frame(&row, word_size))
        return false;
    return !table->find(table, start, &row) || has_no_frame(&row, word_size);
}

static bool find_rule_before_load(const struct stack_load *load, struct code_span *span,
                                  struct rule_table *table, uint64_t address, struct rule *rule)
{
    if (may_be_epilogue(load) && !describes_target(load))
        return false;
    struct rule row;
    bool has_row = table->find(table, address, &row);
    bool describes_caller =
        has_row && x86_is_frame_register(row.cfa.base) && !rule_lists(&row, REGISTER_SP);
    /* Even such a row may leave out pushes and replaced registers. But where the function has made
     * a call, the search might take the return address for its start. */
    uint8_t word_size = span->code.word_size;
    bool is_after_other = starts_after_calls(load, table, word_size);
    if (describes_caller && ((load->after_calls && !is_after_other) || row.cfa.base != REGISTER_SP))
        return false;
    uint64_t skipped =
        is_after_other ? straight_run_address(&load->run, load->after_calls) - span->start : 0;
    struct code_span function = code_span_over(span->bytes + skipped, span->size - skipped,
                                               span->start + skipped, word_size);
    if ((has_row || !may_overwrite_callers(load)) &&
        sysv_infer_rule_from_start(&function, address, rule))
        return !describes_caller || rule->cfa.offset >= row.cfa.offset;
    *rule = rule_ending(STACK_CUT_SWITCHED);
    return !describes_caller;
}

bool sysv_find_switch(struct code_span *span, struct rule_table *table, uint64_t address,
                      struct rule *rule)
{
    struct stack_load load;
    struct straight_run *run = &load.run;
    if (!straight_run_read(&span->code, address, RUN_MAX_AFTER, run))
        return false;
    enum x86_kind end = straight_run_last(run)->kind;
    if (end == X86_JUMP || end == X86_TRAP || straight_run_after_calls(run, 0, run->count))
        return false;
    straight_run_extend(span, run);
    load.after_calls = straight_run_after_calls(run, 0, run->count);
    load.index = straight_run_last_stack_load(run, load.after_calls, run->count);
    if (load.index == run->count)
        return false;
    uint64_t place = straight_run_address(run, load.index);
    if (x86_loads_foreign_stack(&run->items[load.index]) && table->find(table, place - 1, rule) &&
        saves_exception_registers(rule)) {
        /* Up to here, sysv_landing_stage decides. */
        *rule = rule_ending(STACK_CUT_SWITCHED);
        return run->here >= load.index;
    }
    load.has_table = table->find(table, place, &load.row);
    if ((load.has_table && load.row.flags) || !leaves_the_frame(&load, table))
        return false;
    if (run->here > load.index)
        *rule = rule_after_load(&load, span->code.word_size);
    else if (!find_rule_before_load(&load, span, table, address, rule))
        return false;
    rule->flags |= RULE_SWITCHES;
    return true;
}

bool sysv_borrows_stack(struct code_span *span, uint64_t address)
{
    struct x86_instruction back = x86_decode(&span->code, address);
    if (back.kind == X86_CALL)
        back = x86_decode(&span->code, back.next);
    struct straight_run run;
    if (!x86_loads_stack_pointer(&back) ||
        !straight_run_read(&span->code, address, RUN_MAX_AFTER, &run))
        return false;
    straight_run_extend(span, &run);
    size_t index = straight_run_last_stack_load(&run, 0, run.here);
    const struct x86_instruction *load = &run.items[index];
    if (index == run.here || !x86_loads_foreign_stack(load))
        return false;
    /* A frame of a dynamic size computes its new stack pointer from the old one. */
    for (const struct x86_instruction *at = run.items; at < load; at++) {
        if (at->kind == X86_SUM && at->source == REGISTER_SP && at->destination == load->source)
            return false;
    }
    return !(registers_preserved(span->code.word_size) & REGISTER_BIT(load->source));
}
