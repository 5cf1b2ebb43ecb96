/* How to get from one instruction to its caller's registers, whichever table or analysis found it.
 * A rule is plain bytes without pointers to itself, so equal rules can share one copy. */
#pragma once

#include "arch/registers.h"
#include "unwind/unwind.h"

enum {
    /* A base beside the registers: the caller's stack pointer, DWARF's canonical frame address. */
    RULE_BASE_CFA = REGISTER_COUNT,
};

enum rule_value_kind {
    RULE_VALUE_UNKNOWN,
    RULE_VALUE_SUM,  /* base + offset */
    RULE_VALUE_LOAD, /* the word at base + offset, plus addend */
    RULE_VALUE_PROGRAM,
};

/* A computation too general for a rule_value. On failure it sets `walk->end`. */
struct rule_program {
    bool (*run)(const struct rule_program *program, struct walk *walk, uint64_t cfa,
                uint64_t *value);
};

struct rule_value {
    uint8_t kind;
    uint8_t base;
    uint8_t target; /* the caller's register that gets the value */
    uint8_t unused[5];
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
    RULE_GUESSED = 1 << 2,       /* no unwind table says so */
    RULE_PLANTED = 1 << 3,       /* the return address was put there by hand, and is exact */
    RULE_NO_CALL = 1 << 4,       /* no call instruction ends at the return address */
    RULE_THREAD_FORK = 1 << 5,   /* a new thread starts here, if AX is zero */
    RULE_FRAME_POINTER = 1 << 6, /* it takes on trust that BP points into this frame */
};

struct rule {
    uint8_t flags;
    uint8_t end;
    uint8_t count;
    uint8_t unused[5];
    struct rule_value cfa;
    /* A register that is not listed keeps its value if calls preserve it, and is lost if not. */
    struct rule_value values[REGISTER_COUNT];
};

static inline struct rule_value rule_sum(unsigned base, int32_t offset)
{
    return (struct rule_value){.kind = RULE_VALUE_SUM, .base = (uint8_t)base, .offset = offset};
}

static inline struct rule_value rule_load(unsigned base, int32_t offset)
{
    return (struct rule_value){.kind = RULE_VALUE_LOAD, .base = (uint8_t)base, .offset = offset};
}

/* Call it at most once for each register. */
void rule_set(struct rule *rule, enum register_id target, struct rule_value value);

struct rule rule_ending(enum stack_end end);

/* For code that keeps its caller's frame pointer at the address in BP. */
struct rule rule_for_frame_pointer(uint8_t word_size);

/* The registers that the System V ABI preserves across a call, as REGISTER_BITs. */
uint32_t rule_preserved_registers(uint8_t word_size);

/* The bytes in use; rule_apply reads no others. */
size_t rule_size(const struct rule *rule);

enum step rule_apply(const struct rule *rule, struct frame *frame, struct walk *walk);
