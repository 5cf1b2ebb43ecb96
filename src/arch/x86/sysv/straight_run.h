/* The instructions around an address that follow each other without a jump. Calls and conditional
 * branches do not end a run. Code that moves between stacks is short, and fits in one. */
#pragma once

#include "arch/x86/decoder.h"

enum {
    RUN_MAX_BEFORE = 128,
    RUN_MAX_AFTER = 48,
};

struct straight_run {
    size_t count;   /* the last is the jump, return or trap that ends the run */
    size_t here;    /* the index of the instruction at the address */
    uint64_t start; /* the address of the first */
    bool has_start; /* only a jump or a call can lead to the first */
    struct x86_instruction items[RUN_MAX_BEFORE + RUN_MAX_AFTER];
};

/* Reads from the address to the run's end. False if that takes more than `reach` instructions,
 * which is at most RUN_MAX_AFTER. */
bool straight_run_read(struct code *code, uint64_t address, size_t reach, struct straight_run *run);

/* Adds the instructions before the address. This takes far longer. */
void straight_run_extend(struct code_span *span, struct straight_run *run);

static inline uint64_t straight_run_address(const struct straight_run *run, size_t index)
{
    return index ? run->items[index - 1].next : run->start;
}

static inline const struct x86_instruction *straight_run_last(const struct straight_run *run)
{
    return &run->items[run->count - 1];
}

/* These look at the instructions from the index `from` up to, but not including, `to`. */

/* The index after the last call, or `from` if there is none. */
size_t straight_run_after_calls(const struct straight_run *run, size_t from, size_t to);

bool straight_run_writes(const struct straight_run *run, size_t from, size_t to,
                         enum register_id id);

/* Whether they store the stack pointer outside the frame, as when a context is saved. */
bool straight_run_stores_stack_pointer(const struct straight_run *run, size_t from, size_t to);

/* The index of the last that gives the stack pointer an unrelated value, or `to` if none does. */
size_t straight_run_last_stack_load(const struct straight_run *run, size_t from, size_t to);

static inline bool x86_is_frame_register(unsigned id)
{
    return id == REGISTER_SP || id == REGISTER_BP;
}

/* Whether the stack pointer gets a value from another register or from memory. */
bool x86_loads_stack_pointer(const struct x86_instruction *at);

/* Whether it does, and neither the stack pointer nor the frame pointer leads to that value. */
bool x86_loads_foreign_stack(const struct x86_instruction *at);
