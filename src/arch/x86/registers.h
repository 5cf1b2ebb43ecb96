/* The registers of a sampled x86 or x86-64 thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first sixteen are numbered as instructions encode them. */
enum register_id {
    REGISTER_AX,
    REGISTER_CX,
    REGISTER_DX,
    REGISTER_BX,
    REGISTER_SP,
    REGISTER_BP,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_IP,
    REGISTER_COUNT,
    REGISTER_FP = REGISTER_BP, /* the frame pointer */
};

/* The lower half of what four-level paging maps. Even with five levels, Linux maps nothing higher
 * unless it is asked to. */
#define USER_ADDRESS_END (1ULL << 47)

#define REGISTER_BIT(id) (1U << (id))
#define REGISTERS_ALL (REGISTER_BIT(REGISTER_COUNT) - 1)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known;    /* a REGISTER_BIT for each value that is valid */
    uint8_t word_size; /* 4 or 8 */
};

/* Wraps a value as the thread's own arithmetic would. */
static inline uint64_t registers_wrap(const struct registers *registers, uint64_t value)
{
    return registers->word_size == 4 ? (uint32_t)value : value;
}

/* The callee-saved registers of the System V ABI, as REGISTER_BITs, without the stack pointer.
 * Windows preserves these too. */
static inline uint32_t registers_preserved(uint8_t word_size)
{
    uint32_t both = REGISTER_BIT(REGISTER_BX) | REGISTER_BIT(REGISTER_BP);
    if (word_size == 4)
        return both | REGISTER_BIT(REGISTER_SI) | REGISTER_BIT(REGISTER_DI);
    return both | REGISTER_BIT(REGISTER_R12) | REGISTER_BIT(REGISTER_R13) |
           REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15);
}

/* What a function or a system call that has just returned gave back. */
static inline uint64_t registers_return_value(const struct registers *registers)
{
    return registers->values[REGISTER_AX];
}
