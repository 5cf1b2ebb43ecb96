/* An unwind rule: how to get from one instruction to its caller's registers, whichever table or
 * analysis found it. A rule is plain bytes without pointers to itself, so equal rules can share one
 * copy. unwind/rule_apply.h applies it to a stack. */
#pragma once

#include "arch/registers.h"
#include "model/sample.h"

enum {
    /* A base beside the registers: the caller's stack pointer, DWARF's canonical frame address. */
    RULE_BASE_CFA = REGISTER_COUNT,
};

enum rule_value_kind {
    RULE_VALUE_UNKNOWN,
    RULE_VALUE_SUM,          /* base + offset */
    RULE_VALUE_LOAD,         /* *(base + offset) + addend */
    RULE_VALUE_ALIGNED_SUM,  /* round_down(base + offset, 1 << alignment_bits) + addend */
    RULE_VALUE_ALIGNED_LOAD, /* the word at that address */
    RULE_VALUE_PROGRAM,      /* the result of a DWARF expression */
};

struct rule_program;

struct rule_value {
    uint8_t kind;
    uint8_t base;
    uint8_t target; /* the caller's register that gets the value */
    uint8_t alignment_bits;
    uint8_t unused[4];
    union {
        struct {
            int32_t offset;
            int32_t addend;
        };
        const struct rule_program *program;
    };
};

enum rule_flag {
    RULE_ENDS = 1 << 0,          /* no caller can be found, and `end` says why */
    RULE_SIGNAL = 1 << 1,        /* the caller was interrupted, and may be on another stack */
    RULE_GUESSED = 1 << 2,       /* it comes from no unwind table */
    RULE_TRAMPOLINE = 1 << 3,    /* no call pushed the return address, so it is the exact IP */
    RULE_NO_CALL = 1 << 4,       /* no call instruction ends at the return address */
    RULE_AFTER_CLONE = 1 << 5,   /* a new thread starts here, if the system call returned zero */
    RULE_FRAME_POINTER = 1 << 6, /* it assumes that the frame pointer points into this frame */
    RULE_RESUMES = 1 << 7,       /* it leads to where a switch of stacks will go on */
    RULE_SCRATCH_BASE = 1 << 8, /* the callee leaves the CFA's register alone, though it need not */
    RULE_SWITCHES = 1 << 9,     /* the frame is between two stacks, which may lose its callers */
    /* These two go with RULE_NO_CALL. */
    RULE_AT_ENTRY = 1 << 10,    /* a function starts at the address */
    RULE_AT_DEAD_END = 1 << 11, /* the code there traps, or calls what never returns */
    /* A function starts where a direct call ends, so no call may have pushed the address. */
    RULE_MAY_BE_ENTRY = 1 << 12,
    RULE_HIDDEN = 1 << 13,     /* as the frame's `is_hidden` */
    RULE_HAS_CALLER = 1 << 14, /* no stack starts with this frame, not even a fiber's */
};

struct rule {
    uint16_t flags;
    uint8_t end;
    uint8_t count;
    uint8_t plain_reach; /* see unwind/plain_rule.h; 0 always serves */
    uint8_t unused[3];
    struct rule_value cfa;
    /* A register that is not listed keeps its value if calls preserve it, and is lost if not. */
    struct rule_value values[REGISTER_COUNT];
};

#define RULE_UNKNOWN_VALUE ((struct rule_value){0})

static inline struct rule_value rule_sum(unsigned base, int32_t offset)
{
    return (struct rule_value){.kind = RULE_VALUE_SUM, .base = (uint8_t)base, .offset = offset};
}

static inline struct rule_value rule_load(unsigned base, int32_t offset)
{
    return (struct rule_value){.kind = RULE_VALUE_LOAD, .base = (uint8_t)base, .offset = offset};
}

/* Whether the value is `base` plus a constant. */
static inline bool rule_value_is_sum(struct rule_value value, unsigned base)
{
    return value.kind == RULE_VALUE_SUM && value.base == base;
}

/* value + amount, and *(address + offset). Each is unknown if no rule_value can express it. */
struct rule_value rule_value_add(struct rule_value value, int64_t amount);
struct rule_value rule_value_load(struct rule_value address, int64_t offset);

/* Call it at most once for each register. */
static inline void rule_set(struct rule *rule, enum register_id target, struct rule_value value)
{
    value.target = (uint8_t)target;
    rule->values[rule->count++] = value;
}

bool rule_lists(const struct rule *rule, enum register_id target);

struct rule rule_ending(enum stack_end end);

/* The bytes in use; rule_apply reads no others. */
size_t rule_size(const struct rule *rule);
