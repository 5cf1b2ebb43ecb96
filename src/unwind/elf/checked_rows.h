/* Checks the rows of a binary's unwind tables against the instructions that they cover. */
#pragma once

#include "arch/sysv_rules.h"
#include "base/map.h"
#include "unwind/elf/cfi.h"

/* A zeroed one is empty. */
struct checked_rows {
    struct map known; /* by each row's end: where it starts if it may not hold throughout */
};

/* The rule for `address`, which is as in arch/sysv_rules.h, given the table's row for it. Where the
 * code contradicts the row, it is inferred from the code. */
struct rule checked_rows_rule(struct checked_rows *rows, struct code_span *span,
                              const struct cfi_row *row, uint64_t address, bool interrupted);

void checked_rows_deinit(struct checked_rows *rows);
