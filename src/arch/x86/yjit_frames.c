#include "arch/yjit_frames.h"

#include "arch/x86/decoder.h"

#define CONTROL_FRAME REGISTER_R13 /* yjit_core.h: REG_CFP */

enum {
    MAX_INSTRUCTIONS = 12,
};

bool yjit_frame_may_be_stale(struct code *code, const struct registers *registers,
                             struct yjit_control_frame frame)
{
    if (!(registers->known & REGISTER_BIT(CONTROL_FRAME)))
        return false;
    /* The register stays with the caller of a C function. */
    uint64_t current = registers->values[CONTROL_FRAME];
    if (current != frame.address)
        return current == frame.address + frame.size;
    /* Of the fields that name a frame, the instruction sequence is written last. */
    uint64_t at = registers->values[REGISTER_IP];
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        struct x86_instruction instruction = x86_decode(code, at);
        if (!x86_is_straight(&instruction) || x86_writes(&instruction, CONTROL_FRAME))
            break;
        if (instruction.kind == X86_STORE && instruction.base == CONTROL_FRAME &&
            instruction.amount == (int32_t)frame.iseq_offset)
            return true;
        at = instruction.next;
    }
    return false;
}
