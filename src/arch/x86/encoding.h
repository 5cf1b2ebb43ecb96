/* Splits one instruction into its fields: prefixes, opcode, ModRM, displacement and immediate. The
 * format is that of Intel's Software Developer's Manual, volume 2, chapter 2 and appendix A. */
#pragma once

#include "arch/x86/registers.h"
#include "base/cursor.h"

enum {
    X86_NO_REGISTER = REGISTER_COUNT,
};

/* Added to an opcode's last byte, by the escape bytes before it. */
enum x86_map {
    X86_MAP_0F = 0x100,
    X86_MAP_0F38 = 0x200,
    X86_MAP_0F3A = 0x300,
    X86_MAP_EVEX_5 = 0x500,
    X86_MAP_XOP_9 = 0x900,
    X86_MAP_XOP_10 = 0xa00,
};

enum x86_prefix {
    X86_PREFIX_OPERAND_SIZE = 1 << 0,
    X86_PREFIX_ADDRESS_SIZE = 1 << 1,
    X86_PREFIX_F2 = 1 << 2,
    X86_PREFIX_F3 = 1 << 3,
    X86_PREFIX_LOCK = 1 << 4,
    X86_PREFIX_FLAT_SEGMENT = 1 << 5, /* ES, CS, SS or DS */
    X86_PREFIX_VECTOR = 1 << 6,       /* VEX, EVEX or XOP, which also imply others of these */
};

enum x86_rex {
    X86_REX_B = 1,
    X86_REX_X = 2,
    X86_REX_R = 4,
    X86_REX_W = 8,
};

struct x86_encoding {
    uint8_t word_size;
    uint8_t length; /* 1 if the bytes end too soon */
    uint8_t prefixes;
    uint8_t rex; /* or the same bits of a vector prefix */
    uint16_t opcode;
    uint8_t reg;   /* ModRM's second field: a register, or in its low bits more of the opcode */
    uint8_t rm;    /* the register operand, or X86_NO_REGISTER if the operand is in memory */
    uint8_t base;  /* of a memory operand that has no index, or X86_NO_REGISTER */
    uint8_t scale; /* of its index, or 0 */
    uint8_t vvvv;  /* the register that a vector prefix names */
    bool is_thread_relative; /* FS or GS adds its base to the memory operand's address */
    int32_t displacement;
    int32_t immediate; /* its low 32 bits */
};

/* False if the bytes end too soon, or the opcode is undefined. */
bool x86_encoding_read(const uint8_t *start, size_t size, uint8_t word_size,
                       struct x86_encoding *encoding);

/* Whether its operands have 16 bits. */
static inline bool x86_has_short_operand(const struct x86_encoding *encoding)
{
    return (encoding->prefixes & X86_PREFIX_OPERAND_SIZE) && !(encoding->rex & X86_REX_W);
}

/* The register in the low bits of the opcode, as in PUSH. */
static inline unsigned x86_embedded_register(const struct x86_encoding *encoding)
{
    return (encoding->opcode & 7U) | (encoding->rex & X86_REX_B ? 8 : 0);
}
