/* Unwind rules for frames of a standard shape, as generated code and stubs have them. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"

/* For code whose frame pointer points to its caller's. It is marked as guessed. */
struct rule rule_for_frame_pointer(uint8_t word_size);

/* For code that has not touched the stack since it was called. */
struct rule rule_for_leaf(uint8_t word_size, uint8_t flags);

/* For a stub of the CLR, which only passes a call on. `is_retry` asks for the less likely rule. */
struct rule rule_for_clr_stub(uint8_t word_size, bool interrupted, bool is_retry);

/* How much of its frame there is at an instruction of code that keeps a frame pointer. */
enum frame_stage {
    FRAME_STAGE_LEAF = 1,  /* none: before the prologue, or after the epilogue */
    FRAME_STAGE_FP_PUSHED, /* the caller's frame pointer is saved, and ours is not yet set */
    FRAME_STAGE_COMPLETE,
    FRAME_STAGE_UNKNOWN, /* the frame pointer is the caller's, and the return address has moved */
};

/* It reads ahead from the instruction, as far as a prologue or a return without a call. */
enum frame_stage frame_stage_at(struct code *code, uint64_t address);

struct rule rule_for_frame_stage(enum frame_stage stage, uint8_t word_size);
