#include "unwind/elf/checked_rows.h"

#define HOLDS_THROUGHOUT UINT64_MAX

/* A row that holds is read only once, however many of its addresses are asked for. */
static uint64_t start_if_doubtful(struct checked_rows *rows, struct code *code,
                                  const struct cfi_row *row)
{
    uint64_t start = map_get(&rows->known, row->end, 0);
    if (start)
        return start;
    start = cfi_row_start(row);
    if (!start || sysv_row_holds_throughout(code, start, row->end, &row->rule))
        start = HOLDS_THROUGHOUT;
    map_put(&rows->known, row->end, 0, start);
    return start;
}

/* Nothing below the stack pointer outlasts a signal, so no return address can lie there. */
static bool is_too_short(const struct rule *rule, uint8_t word_size)
{
    const struct rule_value *address = &rule->values[0];
    return !rule->flags && rule_value_is_sum(rule->cfa, REGISTER_SP) &&
           rule->cfa.offset < word_size && address->kind == RULE_VALUE_LOAD &&
           address->base == RULE_BASE_CFA && address->offset == -word_size;
}

struct rule checked_rows_rule(struct checked_rows *rows, struct code_span *span,
                              const struct cfi_row *row, uint64_t address, bool interrupted)
{
    struct rule rule = row->rule;
    struct rule inferred;
    if (is_too_short(&rule, span->code.word_size) &&
        sysv_infer_rule(span, address, interrupted, &inferred))
        return inferred;
    uint64_t start = start_if_doubtful(rows, &span->code, row);
    if (start == HOLDS_THROUGHOUT || rule.flags || rule.cfa.kind != RULE_VALUE_SUM)
        return rule;
    enum row_verdict verdict = sysv_check_row(&span->code, start, row->end, address, &rule);
    if (verdict == ROW_HOLDS)
        return rule;
    if (sysv_infer_rule(span, address, interrupted, &inferred))
        return inferred;
    return verdict == ROW_BASE_MOVED ? rule : rule_ending(STACK_CUT_BAD_UNWIND_INFO);
}

void checked_rows_deinit(struct checked_rows *rows)
{
    map_deinit(&rows->known);
}
