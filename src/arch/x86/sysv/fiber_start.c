/* Recognises the code at the base of a fiber's stack by what it does. No call led to it, and it
 * never returns. Code that borrows another stack for one call and then returns is not such code:
 * it has callers. */
#include "arch/sysv_rules.h"

#include "arch/x86/sysv/straight_run.h"

enum {
    MAX_INSTRUCTIONS_TO_END = 24,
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

/* A function that is called finds nothing of use in the registers that calls preserve. */
static bool takes_preserved_register(const struct straight_run *run, size_t index,
                                     uint8_t word_size)
{
    const struct x86_instruction *at = &run->items[index];
    unsigned id = at->source != X86_NO_REGISTER ? at->source : at->base;
    return (registers_preserved(word_size) & REGISTER_BIT(id)) &&
           !straight_run_writes(run, 0, index, id);
}

/* A switch returns into it, and it takes the fiber's function or its stack from the registers that
 * the switch restored. Its table, if it has one, shows no frame or links to another stack. */
static bool is_entered_by_switch(const struct straight_run *run, struct code_span *span,
                                 struct rule_table *table)
{
    uint8_t word_size = span->code.word_size;
    size_t call = next_call(run, 0);
    if (!run->has_start || call == run->count || straight_run_last(run)->kind != X86_TRAP)
        return false;
    size_t load = straight_run_last_stack_load(run, 0, call);
    if (!takes_preserved_register(run, load, word_size))
        return false;
    struct rule row;
    if (!table->find(table, run->start, &row))
        return load == 0 || !sysv_infer_rule_from_start(span, run->start, &row) ||
               row.cfa.offset == word_size;
    return row.cfa.kind != RULE_VALUE_SUM ||
           (row.cfa.base == REGISTER_SP && row.cfa.offset == word_size);
}

bool sysv_starts_fiber(struct code_span *span, struct rule_table *table, uint64_t address)
{
    struct straight_run run;
    if (!straight_run_read(span, address, MAX_INSTRUCTIONS_TO_END, &run))
        return false;
    struct rule known;
    if (run.has_start && sysv_find_trampoline(&span->code, run.start, &known))
        return known.flags & RULE_ENDS;
    enum x86_kind end = straight_run_last(&run)->kind;
    return end != X86_RETURN && end != X86_JUMP &&
           (launches_fiber(&run) || is_entered_by_switch(&run, span, table));
}
