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

struct rule checked_rows_rule(struct checked_rows *rows, struct code_span *span,
                              const struct cfi_row *row, uint64_t address, bool interrupted)
{
    struct rule rule = row->rule;
    uint64_t start = start_if_doubtful(rows, &span->code, row);
    if (start == HOLDS_THROUGHOUT || rule.flags || rule.cfa.kind != RULE_VALUE_SUM)
        return rule;
    enum row_verdict verdict = sysv_check_row(&span->code, start, row->end, address, &rule);
    if (verdict == ROW_HOLDS)
        return rule;
    struct rule inferred;
    if (sysv_infer_rule(span, address, interrupted, &inferred))
        return inferred;
    return verdict == ROW_BASE_MOVED ? rule : rule_ending(STACK_CUT_BAD_UNWIND_INFO);
}

void checked_rows_deinit(struct checked_rows *rows)
{
    map_deinit(&rows->known);
}
