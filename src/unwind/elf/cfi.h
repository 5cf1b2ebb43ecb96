/* Rules from DWARF call frame information, in .eh_frame or .debug_frame. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/rule.h"
#include "base/intern.h"

/* False if the table, which may be NULL, does not cover the address. The rule may point into
 * `programs`. */
bool cfi_find_rule(Dwarf_CFI *table, uint64_t address, uint8_t word_size,
                   struct intern_table *programs, struct rule *rule);
