/* Works out the frame of generated code of the System V ABI from its instructions. Nothing is known
 * of where its functions begin or end. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"

enum generated_exit {
    GENERATED_EXIT_UNKNOWN,
    GENERATED_EXIT_RETURN, /* or a tail call */
    /* It jumps into the middle of a binary's function, and so runs in that function's frame. */
    GENERATED_EXIT_JUMP,
};

struct generated_frame {
    enum generated_exit exit;
    int32_t stack_offset; /* of the jump: how far the stack pointer has moved by then */
    uint64_t target;      /* of the jump */
    struct rule rule;     /* of the return; it is marked as guessed */
};

/* `address` is that of the next instruction to run. The work is bounded. The code's `place` is
 * asked about the targets of far jumps: an entry is any place at which there is no frame yet. */
struct generated_frame generated_frame_at(struct code *code, uint64_t address, bool interrupted);
