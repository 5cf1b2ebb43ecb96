/* Recognises the code at the base of a fiber's stack by what it does. No call led to it, and it
 * never returns. Code that borrows another stack for one call and then returns is not such code:
 * it has callers. */
#include "arch/sysv_rules.h"

#include "arch/x86/sysv/straight_run.h"

enum {
    MAX_INSTRUCTIONS_TO_END = 24,
    MAX_INSTRUCTIONS_TO_JUMP = 4,
};

bool sysv_is_dead_end(struct code *code, struct rule_table *table, uint64_t address)
{
    struct x86_instruction at = {.next = address};
    for (int count = 0; count < MAX_INSTRUCTIONS_TO_END; count++) {
        at = x86_decode(code, at.next);
        struct rule row;
        if (at.kind == X86_CALL && table->find(table, at.next - 1, &row) &&
            !table->find(table, at.next, &row))
            return true;
        if (at.kind > X86_CALL)
            return at.kind == X86_TRAP && !(at.traits & X86_INVALID);
    }
    return false;
}

/* The index of the first call from there on, or the run's count. */
static size_t next_call(const struct straight_run *run, size_t from)
{
    while (from < run->count && run->items[from].kind != X86_CALL)
        from++;
    return from;
}

/* It saves its own context, moves to the new stack, and calls the fiber's function. When that
 * returns, it goes on in whichever context resumed the fiber last. */
static bool launches_fiber(const struct straight_run *run)
{
    size_t load = straight_run_last_stack_load(run, 0, run->count);
    return load < run->here && x86_loads_foreign_stack(&run->items[load]) &&
           next_call(run, load) < run->count &&
           straight_run_stores_stack_pointer(run, straight_run_after_calls(run, 0, load), load);
}

/* A switch returns into it, and it calls through a register that the switch restored. A function
 * that is called finds nothing of use there. Its table shows no frame, or links to another stack.
 */
static bool is_entered_by_switch(const struct straight_run *run, struct code_span *span,
                                 struct rule_table *table)
{
    uint8_t word_size = span->code.word_size;
    size_t call = next_call(run, 0);
    if (!run->has_start || call == run->count || straight_run_last(run)->kind != X86_TRAP)
        return false;
    enum register_id id = run->items[call].source;
    if (!(registers_preserved(word_size) & REGISTER_BIT(id)) ||
        straight_run_writes(run, 0, call, id))
        return false;
    for (size_t index = 0; index < run->count; index++) {
        if (run->items[index].kind == X86_BRANCH)
            return false;
    }
    /* It could be a branch of some function, which ends in a call that never returns. */
    struct rule row;
    if (!table->find(table, run->start, &row) && !sysv_infer_rule(span, run->start, true, &row))
        return true;
    return row.cfa.kind != RULE_VALUE_SUM ||
           (row.cfa.base == REGISTER_SP && row.cfa.offset == word_size);
}

bool sysv_starts_fiber(struct code_span *span, struct rule_table *table, uint64_t address)
{
    struct straight_run run;
    if (!straight_run_read(&span->code, address, MAX_INSTRUCTIONS_TO_END, &run))
        return false;
    enum x86_kind end = straight_run_last(&run)->kind;
    /* The code that follows a function of makecontext ends with a jump on i386. */
    if (end == X86_RETURN ||
        (end == X86_JUMP && (span->code.word_size == 8 || run.count > MAX_INSTRUCTIONS_TO_JUMP)))
        return false;
    straight_run_extend(span, &run);
    struct rule known;
    if (run.has_start && sysv_find_trampoline(&span->code, run.start, &known))
        return known.flags & RULE_ENDS;
    if (end == X86_JUMP)
        return false;
    return launches_fiber(&run) || is_entered_by_switch(&run, span, table);
}
