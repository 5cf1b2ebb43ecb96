/* How a uprobe's breakpoint shows in samples, and code on which to measure its cost. */
#pragma once

#include <stdbool.h>

#include "arch/registers.h"
#include "model/target_memory.h"

/* How far the instruction pointer lies past a breakpoint while the kernel handles its trap. */
uint64_t breakpoint_trap_offset(void);

/* A thread at that offset may instead have run the probed instruction, if that is no longer than
 * the breakpoint. `instruction` is the original, and `stack` may be NULL. */
bool breakpoint_has_completed(const uint8_t *instruction, const struct registers *registers,
                              struct target_memory *stack);

/* Functions that do nothing. The kernel emulates the first instruction of one, and has to
 * single-step that of the other. */
void breakpoint_emulated_function(void);
void breakpoint_stepped_function(void);
