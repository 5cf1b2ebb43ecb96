/* Splits x86 and x64 code into instructions, and tells as much of each as a stack walk needs. */
#pragma once

#include "arch/registers.h"
#include "unwind/pe/pe_code.h"

enum opcode_kind {
    OPCODE_OTHER,
    OPCODE_PADDING,
    OPCODE_PUSH,  /* of `source` */
    OPCODE_POP,   /* into `destination` */
    OPCODE_SUM,   /* destination = source + amount; without a source, some other value */
    OPCODE_LOAD,  /* destination = the word at source + amount */
    OPCODE_STORE, /* the word at destination + amount = source */
    OPCODE_LEAVE,
    OPCODE_CALL,    /* of `target`, which is 0 if it is computed */
    OPCODE_BRANCH,  /* to `target`, or on */
    OPCODE_JUMP,    /* to `target` */
    OPCODE_FORWARD, /* a computed jump in a form that only tail calls have */
    OPCODE_SWITCH,  /* any other computed jump; `source` is set if it goes to a register's value */
    OPCODE_RETURN,  /* and drop `amount` bytes */
    OPCODE_TRAP,    /* also stands for bytes that are no instruction */
};

enum {
    OPCODE_NO_REGISTER = REGISTER_COUNT,
};

struct opcode {
    enum opcode_kind kind;
    uint8_t destination;
    uint8_t source;
    int32_t amount;
    uint32_t target;
    uint32_t next;
};

struct opcode opcode_decode(struct pe_code *code, uint32_t address);

/* Whether a call ends at the address. `target` is 0 if the call may be a computed one. */
bool opcode_follows_call(struct pe_code *code, uint32_t address, uint32_t *target);

/* Whether it is `mov ebp, esp`. */
static inline bool opcode_sets_frame(const struct opcode *opcode)
{
    return opcode->kind == OPCODE_SUM && opcode->destination == REGISTER_BP &&
           opcode->source == REGISTER_SP && !opcode->amount;
}

static inline bool opcode_moves_stack(const struct opcode *opcode)
{
    return opcode->kind == OPCODE_SUM && opcode->destination == REGISTER_SP &&
           opcode->source == REGISTER_SP;
}
