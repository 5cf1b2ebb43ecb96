/* How the code of Ruby 3.1's YJIT pushes a control frame (yjit_codegen.c). */
#pragma once

#include "arch/code.h"
#include "arch/registers.h"

struct yjit_control_frame {
    uint64_t address; /* of the innermost one */
    uint32_t size;
    uint32_t iseq_offset;
};

/* It makes room for a frame before it fills that, so the innermost one may be what an earlier call
 * left. The registers are those of a thread that was interrupted in its code. */
bool yjit_frame_may_be_stale(struct code *code, const struct registers *registers,
                             struct yjit_control_frame frame);
