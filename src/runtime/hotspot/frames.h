/* What the walkers of the stack and of stack chunks share. */
#pragma once

#include "runtime/hotspot/chunks.h"
#include "runtime/hotspot/code_cache.h"
#include "runtime/hotspot/interpreter.h"

/* It borrows all of these. */
struct java_walker {
    const struct vm *vm;
    struct code_cache *cache;
    struct methods *methods;
    struct interpreter *interpreter;
    struct chunks *chunks;
    uint64_t call_stub_return; /* where Java code returns to native code */
};

/* Java code preserves no register but the frame pointer. */
struct java_frame {
    uint64_t ip;
    uint64_t sp;
    uint64_t fp;
};

static inline enum step frames_move_to(struct walk *walk, struct java_frame caller, bool is_guess)
{
    struct registers *registers = &walk->registers;
    registers->values[REGISTER_IP] = caller.ip;
    registers->values[REGISTER_SP] = caller.sp;
    registers->values[REGISTER_FP] = caller.fp;
    registers->known =
        REGISTER_BIT(REGISTER_IP) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
    walk->interrupted = walk->by_frame_pointer = false;
    walk->guessed = is_guess;
    return STEP_TO_CALLER;
}

/* Deoptimisation points a frame's return address at a stub, and keeps the true one in the frame. */
static inline uint64_t frames_true_return_address(struct walk *walk, const struct blob *blob,
                                                  struct java_frame frame)
{
    uint64_t original;
    if (blob->kind == BLOB_METHOD && frame.ip >= blob->stubs &&
        walk_read_word(walk, frame.sp + blob->original_pc, &original) && original > blob->code &&
        original <= blob->stubs)
        return original;
    return frame.ip;
}
