/* Unwinds generated code that no call entered. An interpreter jumped to it, as LuaJIT's does to a
 * trace, so it runs in the interpreter's frame, which it may have enlarged by any amount. */
#pragma once

#include "arch/code.h"
#include "unwind/unwind.h"

/* What the tables say of a jump's target. `*is_pending` is set if its binary is being loaded. */
enum code_place borrowed_frame_place(struct code_map *code, uint64_t address, uint8_t word_size,
                                     bool *is_pending);

/* The generated code jumps back to `target`, once it has moved the stack pointer by `stack_offset`.
 * The caller is the nearest return address that follows a direct call of the target's function, and
 * from which the tables lead on. */
enum step borrowed_frame_step(struct walk *walk, uint64_t target, int32_t stack_offset);
