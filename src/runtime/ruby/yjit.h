/* Unwinds YJIT's code. Set the first three fields, and zero the rest.
 *
 * It makes one native frame as the VM calls it, and its methods then jump to each other. That frame
 * holds only registers: three that it saves, and some more around each call. So its return address
 * is the nearest word that follows an indirect call in the VM. */
#pragma once

#include "base/map.h"
#include "process/live.h"
#include "runtime/ruby/layout.h"
#include "runtime/splice.h"
#include "symbol/jit_symbols.h"
#include "unwind/unwind.h"

struct yjit {
    struct live_process *process;
    struct jit_symbols *tokens;
    uint64_t vm_function; /* any of the VM's */

    uint64_t lowest, highest; /* of the addresses that are known to be of its code */
    struct map call_sites;    /* for addresses in the VM, whether it can be called from there */
    uint64_t token;
};

/* Takes an address that a control frame is to return to, or 0. */
void yjit_note_code(struct yjit *yjit, uint64_t address);

/* For an address of generated code. It has a single range, which it fills upwards. */
bool yjit_holds(const struct yjit *yjit, uint64_t address);

/* All of its code has one name, which shows only in a stack that lacks Ruby's frames. */
uint64_t yjit_token(struct yjit *yjit);

/* Whether that native frame is of its code. */
bool yjit_runs(const struct yjit *yjit, const struct native_stack *stack, size_t index);

/* Whether the stack's leaf is its code, which has yet to fill the control frame at that address. */
bool yjit_is_pushing(const struct yjit *yjit, const struct ruby_layout *layout,
                     const struct native_stack *stack, uint64_t frame);

enum step yjit_step(struct yjit *yjit, struct frame *frame, struct walk *walk);

void yjit_deinit(struct yjit *yjit);
