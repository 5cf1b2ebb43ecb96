/* Follows what instructions do to the registers and the stack, without running them. Each value is
 * a formula over the registers and the stack at the point where the emulation began. So once the
 * emulation has come to a return, or has undone a prologue, its state is an unwind rule. */
#pragma once

#include "arch/rule.h"
#include "arch/x86/decoder.h"

enum {
    EMULATOR_MAX_SLOTS = 16,
};

enum x86_abi {
    X86_ABI_SYSV,
    /* Calls also preserve RSI and RDI, and there is no red zone below the stack pointer. */
    X86_ABI_WINDOWS,
};

/* A word that the emulated code stored on the stack. */
struct emulated_slot {
    uint8_t base;
    int32_t offset;
    struct rule_value value;
};

struct emulator {
    uint8_t word_size;
    uint8_t slot_count;
    enum x86_abi abi;
    struct rule_value registers[REGISTER_COUNT]; /* REGISTER_IP is unknown until it is assigned */
    struct emulated_slot slots[EMULATOR_MAX_SLOTS];
};

void emulator_init(struct emulator *emulator, uint8_t word_size, enum x86_abi abi);

/* A call is taken to return with the stack pointer and the preserved registers as they were. Other
 * transfers of control are the caller's to follow. */
void emulator_step(struct emulator *emulator, const struct x86_instruction *instruction);

/* `id` may be X86_NO_REGISTER in these two. */
struct rule_value emulator_value(const struct emulator *emulator, unsigned id);
struct rule_value emulator_pop(struct emulator *emulator, unsigned id);

/* SP += amount */
void emulator_adjust_stack(struct emulator *emulator, int64_t amount);

/* Forgets the registers that a call may change. */
void emulator_clobber(struct emulator *emulator);

/* Forgets the stored words, but for those that save a preserved register's first value. */
void emulator_forget_arguments(struct emulator *emulator);

bool emulator_preserves(const struct emulator *emulator, enum register_id id);

/* The word at an address. */
struct rule_value emulator_load(const struct emulator *emulator, struct rule_value address);

/* The slot, relative to the first stack pointer, that holds a register's first value, or NULL. */
const struct emulated_slot *emulator_find_saved(const struct emulator *emulator,
                                                enum register_id id);

/* Whether the address lies below the first stack pointer. */
static inline bool emulator_is_below_stack(struct rule_value address)
{
    return rule_value_is_sum(address, REGISTER_SP) && address.offset < 0;
}

/* The rule that leads to the state as it stands. */
struct rule emulator_rule(const struct emulator *emulator, uint8_t flags);

/* Pops the return address, and then does the same. */
struct rule emulator_return(struct emulator *emulator, uint8_t flags);

/* The same at a return instruction, for code that may have moved its return address. V8's drops its
 * caller's arguments by popping the address, and pushing it again above them just before it
 * returns. PCRE's subroutines keep it in their caller's frame. False if the address is lost. */
bool emulator_leave(struct emulator *emulator, const struct x86_instruction *previous,
                    uint8_t flags, struct rule *rule);
