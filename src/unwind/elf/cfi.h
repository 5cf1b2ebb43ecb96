/* Rules from DWARF call frame information, in .eh_frame or .debug_frame. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/rule.h"
#include "base/intern.h"

struct cfi_row {
    struct rule rule; /* its first value is the return address */
    Dwarf_CFI *table;
    uint64_t earliest_start;
    uint64_t end;
};

/* False if the table, which may be NULL, does not cover the address. The rule may point into
 * `programs`. */
bool cfi_find_row(Dwarf_CFI *table, uint64_t address, uint8_t word_size,
                  struct intern_table *programs, struct cfi_row *found);

/* Where the row starts, or 0 if that cannot be found. */
uint64_t cfi_row_start(const struct cfi_row *row);
