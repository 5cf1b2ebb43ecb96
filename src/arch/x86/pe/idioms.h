/* Recognises what compilers and Windows do in 32-bit code: prologues, stack probes, the stubs of
 * system calls, and the pushing of arguments. */
#pragma once

#include "arch/pe_rules.h"

/* If the code at `start` sets up a standard frame, the address after the setup. Else 0. */
uint64_t x86_frame_setup(struct code *code, uint64_t start);

/* Whether the `mov ebp, esp` at `address` is that of a prologue. */
bool x86_ends_frame_setup(struct code *code, uint64_t address, uint64_t next);

/* How control leads to `address` from the setup of a standard frame, with EBP unchanged. */
struct reachability x86_reach_from_frame_setup(struct code *code, uint64_t address);

/* If a system call's stub makes the call that ends at `address`, moves on to where the stack
 * pointer is again what it was before the call. */
bool x86_skip_system_call(struct code *code, uint64_t *address);

/* Whether the call that ends at `next` is of a stack probe, such as _chkstk, which returns with the
 * stack grown by `size`. That is -1 if it is computed. */
bool x86_calls_probe(struct code *code, uint64_t callee, uint64_t next, int32_t *size);

/* Inside a stack probe, how far above the stack pointer its return address lies: -1 once it has
 * grown the stack. */
bool x86_is_in_probe(struct code *code, uint64_t address, int32_t *height);

struct x86_pushes {
    int32_t bytes;
    /* How far below the first stack pointer each register was first pushed, or 0. */
    int32_t depths[REGISTER_DI + 1];
};

/* At least what the code from `start` has left on the stack when it comes to the instruction that
 * holds `goal`. */
struct x86_pushes x86_count_pushes(struct pe_rules *rules, uint64_t start, uint64_t goal,
                                   bool is_prologue);
