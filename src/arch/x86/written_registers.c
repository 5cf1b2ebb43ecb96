#include "arch/x86/written_registers.h"

#define BIT(name) REGISTER_BIT(REGISTER_##name)

/* What each opcode writes, by the opcode maps in appendix A of Intel's Software Developer's Manual,
 * volume 2. r: ModRM's reg. m: its r/m. x: both. o: the register in the opcode. R, M, X, O: the
 * same, for a byte. e: o and AX. a, c, d: AX, CX, DX. A: AX and DX. The string instructions write
 * S: SI, D: DI, T: both, L: SI and AX. *: all. ?: it depends on more than the opcode. */
/* clang-format off */
static const char one_byte_writes[] =
    "MmRraa..MmRraa.."  /* 00 */
    "MmRraa..MmRraa.."  /* 10 */
    "MmRraa.aMmRraa.a"  /* 20 */
    "MmRraa.a.......a"  /* 30 */
    "oooooooooooooooo"  /* 40 */
    "........oooooooo"  /* 50 */
    "?*.?.....r.rDDSS"  /* 60 */
    "................"  /* 70 */
    "????..XxMmRrmr.m"  /* 80 */
    "eeeeeeeead.....a"  /* 90 */
    "aa..TTTT..DDLLDD"  /* A0 */
    "OOOOOOOOoooooooo"  /* B0 */
    "Mm..rrMm??...a.."  /* C0 */
    "MmMmaaaa.......?"  /* D0 */
    "ccc.aa......aa.."  /* E0 */
    "......??......??"; /* F0 */
static const char two_byte_writes[] =
    "??rr.?.........."  /* 00 */
    "..............?."  /* 10 */
    "mm..........??.."  /* 20 */
    ".AAAa..?........"  /* 30 */
    "rrrrrrrrrrrrrrrr"  /* 40 */
    "r..............."  /* 50 */
    "................"  /* 60 */
    "..............?."  /* 70 */
    "................"  /* 80 */
    "MMMMMMMMMMMMMMMM"  /* 90 */
    "..?.mm??...mmm?r"  /* A0 */
    "??rmrrrrr.?mrrrr"  /* B0 */
    "Xx...r.?oooooooo"  /* C0 */
    ".......r........"  /* D0 */
    "................"  /* E0 */
    "................"; /* F0 */
/* clang-format on */

static uint32_t whole(unsigned id)
{
    return id < REGISTER_IP ? REGISTER_BIT(id) : 0;
}

/* Without a REX, the numbers 4 to 7 stand for AH, CH, DH and BH. */
static uint32_t holder_of_byte(const struct x86_encoding *encoding, unsigned id)
{
    return whole(!encoding->rex && id < 8 ? id & 3 : id);
}

static uint32_t by_one_byte_group(const struct x86_encoding *encoding)
{
    unsigned selector = encoding->reg & 7;
    bool is_byte = !(encoding->opcode & 1);
    uint32_t operand = is_byte ? holder_of_byte(encoding, encoding->rm) : whole(encoding->rm);
    switch (encoding->opcode) {
    case 0x60: /* PUSHA */
        return BIT(SP);
    case 0x63: /* MOVSXD, or in 32-bit code ARPL */
        return whole(encoding->word_size == 8 ? encoding->reg : encoding->rm);
    case 0x80 ... 0x83: /* arithmetic, of which CMP writes nothing */
        return selector == 7 ? 0 : operand;
    case 0xc8: /* ENTER */
    case 0xc9: /* LEAVE */
        return BIT(SP) | BIT(BP);
    case 0xdf: /* FNSTSW AX */
        return selector == 4 && encoding->rm != X86_NO_REGISTER ? BIT(AX) : 0;
    case 0xf6:
    case 0xf7: /* TEST, TEST, NOT, NEG, and then multiplication and division */
        return selector < 2 ? 0 : selector < 4 ? operand : BIT(AX) | (is_byte ? 0 : BIT(DX));
    default: /* FE and FF, which begin with INC and DEC */
        return selector < 2 ? operand : 0;
    }
}

static uint32_t by_two_byte_group(const struct x86_encoding *encoding)
{
    unsigned selector = encoding->reg & 7;
    bool has_f3 = encoding->prefixes & X86_PREFIX_F3;
    uint32_t operand = whole(encoding->rm);
    switch (encoding->opcode - X86_MAP_0F) {
    case 0x00: /* SLDT, STR */
        return selector < 2 ? operand : 0;
    case 0x01: /* SMSW; or XGETBV, RDTSCP and RDPKRU, among others. ENCLV and ENCLU write BX too. */
        if (selector == 4)
            return operand;
        bool is_enclave = (selector == 0 && (encoding->rm & 7) == 0) ||
                          (selector == 2 && (encoding->rm & 7) == 7);
        return BIT(AX) | BIT(CX) | BIT(DX) | (is_enclave ? BIT(BX) : 0);
    case 0x05: /* SYSCALL */
        return BIT(AX) | BIT(CX) | BIT(R11);
    case 0x1e: /* RDSSP */
        return has_f3 && selector == 1 ? operand : 0;
    case 0x2c:
    case 0x2d: /* CVTSS2SI and its kin */
        return encoding->prefixes & (X86_PREFIX_F2 | X86_PREFIX_F3) ? whole(encoding->reg) : 0;
    case 0x7e: /* MOVD */
        return has_f3 ? 0 : operand;
    case 0x37: /* GETSEC */
    case 0xa2: /* CPUID */
        return BIT(AX) | BIT(BX) | BIT(CX) | BIT(DX);
    case 0xa6:
    case 0xa7: /* VIA's PadLock */
        return BIT(AX) | BIT(CX) | BIT(DX) | BIT(SI) | BIT(DI);
    case 0xae: /* RDFSBASE, RDGSBASE */
        return has_f3 && selector < 2 ? operand : 0;
    case 0xb0: /* CMPXCHG */
        return BIT(AX) | holder_of_byte(encoding, encoding->rm);
    case 0xb1:
        return BIT(AX) | operand;
    case 0xba: /* BT, BTS, BTR, BTC */
        return selector > 4 ? operand : 0;
    default: /* C7: CMPXCHG8B, or RDRAND and its kin */
        return selector == 1 ? BIT(AX) | BIT(DX) : operand;
    }
}

/* The few that write a general register, of the three-byte opcodes and the vector ones. */
static uint32_t by_extension(const struct x86_encoding *encoding)
{
    bool is_vector = encoding->prefixes & X86_PREFIX_VECTOR;
    switch (encoding->opcode) {
    case X86_MAP_0F + 0x2c:
    case X86_MAP_0F + 0x2d:
    case X86_MAP_0F + 0x78:
    case X86_MAP_0F + 0x79:
    case X86_MAP_EVEX_5 + 0x2c:
    case X86_MAP_EVEX_5 + 0x2d:
    case X86_MAP_EVEX_5 + 0x6c:
    case X86_MAP_EVEX_5 + 0x6d:
    case X86_MAP_EVEX_5 + 0x78:
    case X86_MAP_EVEX_5 + 0x79: /* VCVTSS2SI and its kin */
        return encoding->prefixes & (X86_PREFIX_F2 | X86_PREFIX_F3) ? whole(encoding->reg) : 0;
    case X86_MAP_0F + 0x7e:     /* VMOVD */
    case X86_MAP_EVEX_5 + 0x7e: /* VMOVW */
        return encoding->prefixes & X86_PREFIX_F3 ? 0 : whole(encoding->rm);
    case X86_MAP_0F + 0x50:     /* VMOVMSKPS */
    case X86_MAP_0F + 0x93:     /* KMOV */
    case X86_MAP_0F + 0xc5:     /* VPEXTRW */
    case X86_MAP_0F + 0xd7:     /* VPMOVMSKB */
    case X86_MAP_0F38 + 0xf0:   /* MOVBE, CRC32 */
    case X86_MAP_0F38 + 0xf2:   /* ANDN */
    case X86_MAP_0F38 + 0xf5:   /* BZHI, PDEP, PEXT */
    case X86_MAP_0F38 + 0xf7:   /* BEXTR, SHLX and its kin */
    case X86_MAP_0F3A + 0xf0:   /* RORX */
    case X86_MAP_XOP_10 + 0x10: /* BEXTR */
        return whole(encoding->reg);
    case X86_MAP_0F38 + 0xf1: /* CRC32 */
        return encoding->prefixes & X86_PREFIX_F2 ? whole(encoding->reg) : 0;
    case X86_MAP_0F38 + 0xf3: /* BLSR and its kin */
    case X86_MAP_XOP_9 + 0x01:
    case X86_MAP_XOP_9 + 0x02:  /* BLCFILL and its kin */
    case X86_MAP_XOP_10 + 0x12: /* LWPINS */
        return whole(encoding->vvvv);
    case X86_MAP_0F38 + 0xf6: /* ADCX, ADOX, MULX */
        return whole(encoding->reg) | (is_vector ? whole(encoding->vvvv) : 0);
    case X86_MAP_XOP_9 + 0x12:                        /* SLWPCB */
    case X86_MAP_0F3A + 0x14 ... X86_MAP_0F3A + 0x17: /* PEXTRB and its kin */
        return whole(encoding->rm);
    case X86_MAP_0F3A + 0x61:
    case X86_MAP_0F3A + 0x63: /* PCMPESTRI, PCMPISTRI */
        return BIT(CX);
    default:
        /* New instructions on general registers, such as CMPccXADD, go to the last two rows of
         * these maps. So an unknown one there may write any register that it names. */
        if ((encoding->opcode & 0xff) < 0xe0 || encoding->opcode < X86_MAP_0F38 ||
            encoding->opcode > X86_MAP_0F3A + 0xff)
            return 0;
        return whole(encoding->reg) | whole(encoding->rm) | (is_vector ? whole(encoding->vvvv) : 0);
    }
}

uint32_t x86_written_registers(const struct x86_encoding *encoding)
{
    if (encoding->opcode >= X86_MAP_0F38 || (encoding->prefixes & X86_PREFIX_VECTOR))
        return by_extension(encoding);
    bool is_one_byte = encoding->opcode < X86_MAP_0F;
    uint32_t counter = encoding->prefixes & (X86_PREFIX_F2 | X86_PREFIX_F3) ? BIT(CX) : 0;
    unsigned embedded = x86_embedded_register(encoding);
    switch ((is_one_byte ? one_byte_writes : two_byte_writes)[encoding->opcode & 0xff]) {
    case 'r':
        return whole(encoding->reg);
    case 'm':
        return whole(encoding->rm);
    case 'x':
        return whole(encoding->reg) | whole(encoding->rm);
    case 'o':
        return whole(embedded);
    case 'R':
        return holder_of_byte(encoding, encoding->reg);
    case 'M':
        return holder_of_byte(encoding, encoding->rm);
    case 'X':
        return holder_of_byte(encoding, encoding->reg) | holder_of_byte(encoding, encoding->rm);
    case 'O':
        return holder_of_byte(encoding, embedded);
    case 'e':
        return embedded == REGISTER_AX ? 0 : BIT(AX) | whole(embedded);
    case 'a':
        return BIT(AX);
    case 'c':
        return BIT(CX);
    case 'd':
        return BIT(DX);
    case 'A':
        return BIT(AX) | BIT(DX);
    case 'S':
        return counter | BIT(SI);
    case 'D':
        return counter | BIT(DI);
    case 'T':
        return counter | BIT(SI) | BIT(DI);
    case 'L':
        return counter | BIT(SI) | BIT(AX);
    case '*':
        return BIT(R8) - 1;
    case '?':
        return is_one_byte ? by_one_byte_group(encoding) : by_two_byte_group(encoding);
    default:
        return 0;
    }
}
