/* Decodes x86 and x86-64 code, and tells as much of each instruction as a stack walk needs. */
#pragma once

#include "arch/code.h"
#include "arch/x86/encoding.h"

/* The kinds that move data are those that move a whole word. */
enum x86_kind {
    X86_OTHER, /* only `written` tells what it does */
    X86_NOP,
    X86_PUSH,  /* of `source`, of *(base + amount), or of some other value */
    X86_POP,   /* into `destination`, into *(base + amount), or elsewhere */
    X86_SUM,   /* destination = source + amount */
    X86_LOAD,  /* destination = *(base + amount) */
    X86_STORE, /* *(base + amount) = source */
    X86_LEAVE,
    X86_CALL,   /* of `target`, which is 0 if it goes to `source` or *(base + amount) */
    X86_BRANCH, /* to `target`, or on */
    X86_JUMP,   /* to `target` */
    /* An indirect jump, in a form that Windows' compilers use only for tail calls. */
    X86_TAIL_JUMP,
    /* Any other indirect jump. `source` is set if it goes to a register's value. */
    X86_INDIRECT_JUMP,
    X86_RETURN, /* and drop `amount` bytes */
    X86_TRAP,
};

enum x86_trait {
    X86_INVALID = 1 << 0,     /* the bytes are missing or undefined, which counts as a trap */
    X86_READS_TABLE = 1 << 1, /* it has a memory operand with an index of 4 or 8 bytes a step */
    X86_THROUGH_GOT = 1 << 2, /* a tail jump through a slot of ELF's global offset table */
    /* A push that is a call of the next instruction, by which i386 code learns its own address. It
     * may also be the last call of a function that lies just before its callee. */
    X86_CALLS_NEXT = 1 << 3,
};

struct x86_instruction {
    enum x86_kind kind;
    uint8_t destination; /* each of these three may be X86_NO_REGISTER */
    uint8_t source;
    uint8_t base;
    uint8_t traits;
    uint8_t prefixes; /* these two are as in struct x86_encoding */
    uint16_t opcode;
    uint16_t written; /* a REGISTER_BIT for each that it may change, apart from a callee's work */
    int32_t amount;
    uint64_t target;
    uint64_t next;
};

struct x86_instruction x86_decode(struct code *code, uint64_t address);

/* Whether the code has these bytes at the address. A question mark stands for any byte. */
bool x86_matches(struct code *code, uint64_t address, const char *pattern, size_t size);

#define X86_MATCHES(code, address, pattern) x86_matches(code, address, pattern, sizeof(pattern) - 1)

/* Whether it transfers no control. */
static inline bool x86_is_straight(const struct x86_instruction *instruction)
{
    return instruction->kind < X86_CALL;
}

/* Whether the next instruction may follow it, as after a call or a conditional branch. */
static inline bool x86_falls_through(const struct x86_instruction *instruction)
{
    return instruction->kind < X86_JUMP;
}

static inline bool x86_writes(const struct x86_instruction *instruction, enum register_id id)
{
    return instruction->written & REGISTER_BIT(id);
}

/* Whether it is `mov ebp, esp`. */
static inline bool x86_sets_frame_pointer(const struct x86_instruction *instruction)
{
    return instruction->kind == X86_SUM && instruction->destination == REGISTER_BP &&
           instruction->source == REGISTER_SP && !instruction->amount;
}

/* Whether it adds `amount` to the stack pointer. */
static inline bool x86_adjusts_stack(const struct x86_instruction *instruction)
{
    return instruction->kind == X86_SUM && instruction->destination == REGISTER_SP &&
           instruction->source == REGISTER_SP;
}
