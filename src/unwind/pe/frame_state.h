/* The registers at some later moment, each in terms of the registers and the stack of now. Undoing
 * a prologue and running ahead to a return both work on one, and then make a rule of it. */
#pragma once

#include "arch/registers.h"
#include "unwind/rule.h"

struct frame_state {
    uint8_t word_size;
    struct rule_value registers[REGISTER_COUNT];
};

/* Whether calls on Windows preserve the register. */
bool frame_state_preserves(uint8_t word_size, unsigned id);

/* The state in which nothing has changed yet. */
struct frame_state frame_state_now(uint8_t word_size);

/* These give an unknown value where a rule cannot express the result. */
struct rule_value frame_state_add(struct rule_value value, int64_t amount);
struct rule_value frame_state_load(struct rule_value address, int64_t offset);

void frame_state_pop(struct frame_state *state, unsigned id);

/* The rule that leads to the state as it stands. */
struct rule frame_state_rule(const struct frame_state *state, uint8_t flags);

/* The same, once the return address is popped. */
struct rule frame_state_return(struct frame_state state, uint8_t flags);
