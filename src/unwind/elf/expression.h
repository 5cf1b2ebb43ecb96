/* DWARF expressions, as unwind tables use them for PLT stubs, signal frames and realigned stacks.
 */
#pragma once

#include <elfutils/libdw.h>

#include "arch/registers.h"
#include "base/intern.h"
#include "unwind/rule.h"

/* REGISTER_COUNT for a DWARF register number that the walker does not track. */
enum register_id expression_register(uint8_t word_size, uint64_t dwarf_number);

/* Turns operations from libdw into a value: the expression's result, or with `is_address` the word
 * that it points to. What cannot be reduced becomes a program, which lives in `programs`. */
struct rule_value expression_compile(const Dwarf_Op *operations, size_t count, bool is_address,
                                     uint8_t word_size, struct intern_table *programs);
