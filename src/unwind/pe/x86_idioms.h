/* What the compilers and the system do in 32-bit code, known by its instructions. */
#pragma once

#include "arch/registers.h"
#include "unwind/pe/flow.h"

/* If the code at `start` sets up a standard frame, the address at which the frame stands. Else 0.
 */
uint32_t x86_frame_setup(struct pe_code *code, uint32_t start);

/* Whether the `mov ebp, esp` at `address` is that of a prologue. */
bool x86_ends_frame_setup(struct pe_code *code, uint32_t address, uint32_t next);

/* How control leads to `address` from the setup of a standard frame, with EBP unchanged. */
struct flow x86_flow_from_frame_setup(struct pe_code *code, uint32_t address);

/* If a system call's stub makes the call that ends at `address`, moves on to where the stack
 * pointer is again what it was before the call. */
bool x86_skip_system_call(struct pe_code *code, uint32_t *address);

/* Whether the call that ends at `next` is of a stack probe, such as _chkstk, which returns with the
 * stack grown by `size`. That is -1 if it is computed. */
bool x86_calls_probe(struct pe_code *code, uint32_t callee, uint32_t next, int32_t *size);

/* Inside a stack probe, how far above the stack pointer its return address lies: -1 once it has
 * grown the stack. */
bool x86_is_in_probe(struct pe_code *code, uint32_t address, int32_t *height);

struct x86_pushes {
    int32_t bytes;
    /* How far below the first stack pointer each register was first pushed, or 0. */
    int32_t depths[REGISTER_DI + 1];
};

/* At least what the code from `start` has left on the stack when it comes to the instruction that
 * holds `goal`. `dropped` is as for flow_dropped_bytes. */
struct x86_pushes x86_count_pushes(struct pe_code *code, struct map *dropped, uint32_t start,
                                   uint32_t goal, bool is_prologue);
