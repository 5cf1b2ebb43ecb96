/* DWARF expressions, which unwind tables use for PLT stubs, signal frames and realigned stacks. */
#pragma once

#include <elfutils/libdw.h>

#include "base/intern.h"
#include "unwind/rule_apply.h"

/* Turns operations from libdw into a value: the expression's result, or with `is_address` the word
 * that it points to. What cannot be reduced becomes a program, which lives in `programs`. */
struct rule_value expression_compile(const Dwarf_Op *operations, size_t count, bool is_address,
                                     uint8_t word_size, struct intern_table *programs);
