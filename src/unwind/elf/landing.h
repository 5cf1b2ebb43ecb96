/* Unwinds libgcc's _Unwind_RaiseException and its relatives while an exception lands. They have
 * overwritten their own return address and saved registers with those of the handler's frame. */
#pragma once

#include "arch/rule.h"

/* `row` is the table's rule for the frame. */
struct rule landing_rule(const struct rule *row, uint8_t word_size);
