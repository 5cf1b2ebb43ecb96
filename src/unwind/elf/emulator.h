/* Follows what instructions do to the stack, without running them. Each register is held as a
 * formula over the registers at the point where the emulation began. */
#pragma once

#include "arch/registers.h"
#include "unwind/elf/instruction.h"
#include "unwind/rule.h"

enum {
    EMULATOR_MAX_SLOTS = 16,
};

/* A word that the emulated code stored. */
struct emulated_slot {
    struct rule_value address;
    struct rule_value value;
};

struct emulator {
    struct rule_value registers[REGISTER_IP];
    struct emulated_slot slots[EMULATOR_MAX_SLOTS];
    uint8_t slot_count;
    uint8_t word_size;
};

void emulator_init(struct emulator *emulator, uint8_t word_size);

/* A call is taken to return with the stack pointer and the preserved registers as they were. */
void emulator_step(struct emulator *emulator, const struct instruction *instruction);

/* Forgets the registers that a call may change. */
void emulator_clobber(struct emulator *emulator);

/* The word at an address. */
struct rule_value emulator_load(const struct emulator *emulator, struct rule_value address);

struct rule_value emulator_add(struct rule_value value, int64_t amount);

/* Whether the value is `base` plus a constant. */
static inline bool emulator_is_sum(struct rule_value value, unsigned base)
{
    return value.kind == RULE_VALUE_SUM && value.base == base;
}
