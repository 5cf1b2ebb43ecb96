/* Unwinds generated code that no call entered. An interpreter jumped to it, as LuaJIT's does to a
 * trace, so it runs in the interpreter's frame, which it may have enlarged by any amount. */
#pragma once

#include "arch/rule.h"
#include "unwind/unwind.h"

/* The row for a jump's target, if that gives its frame a fixed size. */
enum table_answer borrowed_frame_find_row(struct code_map *code, uint64_t address,
                                          struct rule *row);

/* The generated code jumps back to `target`, which has that row, once it has moved the stack
 * pointer by `stack_offset`. The caller is the nearest return address that follows a direct call of
 * the target's function, and from which the tables lead on. */
enum step borrowed_frame_step(struct walk *walk, const struct rule *row, uint64_t target,
                              int32_t stack_offset);
