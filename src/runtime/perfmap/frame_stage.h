/* Tells where an instruction stands in generated code that keeps a frame pointer. */
#pragma once

#include "unwind/pe/pe_code.h"

enum frame_stage {
    FRAME_STAGE_BARE = 1, /* the return address is on top of the stack */
    FRAME_STAGE_PUSHED,   /* the caller's frame pointer is, and then the return address */
    FRAME_STAGE_FRAMED,
    FRAME_STAGE_LOST, /* the frame pointer is the caller's, and the return address is elsewhere */
};

/* It reads ahead from the instruction, as far as a prologue or a return without a call. */
enum frame_stage frame_stage_at(struct pe_code *code, uint32_t address);
