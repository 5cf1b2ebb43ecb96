#include "arch/x86/encoding.h"

#include "base/compiler.h"

enum {
    MAX_INSTRUCTION_BYTES = 15,
};

/* What follows each opcode. m: a ModRM byte. b, w: an immediate of one or two bytes. z: one of the
 * operand's size. B, Z: ModRM and then b or z. v: z, or eight bytes. a: an address. f: a far
 * pointer. e: three bytes. t: ModRM, and an immediate for TEST only. p marks a prefix, and x an
 * undefined opcode. */
/* clang-format off */
static const char one_byte_forms[] =
    "mmmmbz..mmmmbz.."  /* 00 */
    "mmmmbz..mmmmbz.."  /* 10 */
    "mmmmbzp.mmmmbzp."  /* 20 */
    "mmmmbzp.mmmmbzp."  /* 30 */
    "................"  /* 40 */
    "................"  /* 50 */
    "..mmppppzZbB...."  /* 60 */
    "bbbbbbbbbbbbbbbb"  /* 70 */
    "BZBBmmmmmmmmmmmm"  /* 80 */
    "..........f....."  /* 90 */
    "aaaa....bz......"  /* A0 */
    "bbbbbbbbvvvvvvvv"  /* B0 */
    "BBw.mmBZe.w..b.."  /* C0 */
    "mmmmbb..mmmmmmmm"  /* D0 */
    "bbbbbbbbzzfb...."  /* E0 */
    "p.pp..tt......mm"; /* F0 */
static const char two_byte_forms[] =
    "mmmmx.....x.xm.B"  /* 00 */
    "mmmmmmmmmmmmmmmm"  /* 10 */
    "mmmmxxxxmmmmmmmm"  /* 20 */
    "......x..x.xxxxx"  /* 30 */
    "mmmmmmmmmmmmmmmm"  /* 40 */
    "mmmmmmmmmmmmmmmm"  /* 50 */
    "mmmmmmmmmmmmmmmm"  /* 60 */
    "BBBBmmm.mmmmmmmm"  /* 70 */
    "zzzzzzzzzzzzzzzz"  /* 80 */
    "mmmmmmmmmmmmmmmm"  /* 90 */
    "...mBmmm...mBmmm"  /* A0 */
    "mmmmmmmmmmBmmmmm"  /* B0 */
    "mmBmBBBm........"  /* C0 */
    "mmmmmmmmmmmmmmmm"  /* D0 */
    "mmmmmmmmmmmmmmmm"  /* E0 */
    "mmmmmmmmmmmmmmmm"; /* F0 */
/* clang-format on */

static int32_t read_signed(struct cursor *bytes, size_t size)
{
    if (size <= 1)
        return size ? (int8_t)cursor_u8(bytes) : 0;
    return (int32_t)(size == 4 ? cursor_u32(bytes) : cursor_unsigned(bytes, size));
}

static uint8_t prefix_of(uint8_t byte)
{
    switch (byte) {
    case 0x66:
        return X86_PREFIX_OPERAND_SIZE;
    case 0x67:
        return X86_PREFIX_ADDRESS_SIZE;
    case 0xf0:
        return X86_PREFIX_LOCK;
    case 0xf2:
        return X86_PREFIX_F2;
    case 0xf3:
        return X86_PREFIX_F3;
    default:
        return X86_PREFIX_FLAT_SEGMENT;
    }
}

/* Returns the first byte that is no prefix. A REX counts only if it comes last. */
static uint8_t read_prefixes(struct cursor *bytes, struct x86_encoding *encoding)
{
    for (;;) {
        uint8_t byte = cursor_u8(bytes);
        if (encoding->word_size == 8 && byte >> 4 == 4) {
            encoding->rex = byte;
        } else if (byte == 0x64 || byte == 0x65) {
            encoding->is_thread_relative = true;
            encoding->rex = 0;
        } else if (one_byte_forms[byte] == 'p') {
            encoding->prefixes |= prefix_of(byte);
            encoding->rex = 0;
        } else {
            return byte;
        }
    }
}

/* Maps 1 to 3 are those of 0F, 0F 38 and 0F 3A. EVEX adds 5 and 6, and AMD's XOP has 8 to 10. */
static char read_escaped_opcode(struct cursor *bytes, unsigned map, struct x86_encoding *encoding)
{
    static const char forms[] = "xxmBxmmxBmZ";
    uint8_t byte = cursor_u8(bytes);
    encoding->opcode = (uint16_t)(map << 8 | byte);
    return (char)(map == 1 ? two_byte_forms[byte] : map < sizeof(forms) - 1 ? forms[map] : 'x');
}

/* Each of these prefixes is also an older opcode, in a form that the next byte rules out. */
static bool is_vector_prefix(uint8_t byte, const struct cursor *rest, uint8_t word_size)
{
    if (byte == 0x8f)
        return rest->left && (*rest->next & 0x1f) >= 8;
    return (byte == 0xc4 || byte == 0xc5 || byte == 0x62) && rest->left &&
           (word_size == 8 || *rest->next >= 0xc0);
}

/* The payload is R X B mmmmm, then W vvvv L pp, with the registers' bits inverted. The short VEX
 * has only R vvvv L pp. EVEX has a third byte, and three bits for the map. */
static char read_vector_opcode(struct cursor *bytes, uint8_t prefix, struct x86_encoding *encoding)
{
    static const uint8_t implied[] = {0, X86_PREFIX_OPERAND_SIZE, X86_PREFIX_F3, X86_PREFIX_F2};
    bool is_short = prefix == 0xc5;
    unsigned first = cursor_u8(bytes);
    unsigned second = is_short ? first : cursor_u8(bytes);
    cursor_bytes(bytes, prefix == 0x62);
    encoding->prefixes |= X86_PREFIX_VECTOR | implied[second & 3];
    encoding->vvvv = ~second >> 3 & (encoding->word_size == 8 ? 15 : 7);
    if (encoding->word_size == 8)
        encoding->rex = ~first >> 5 & (is_short ? X86_REX_R : X86_REX_R | X86_REX_X | X86_REX_B);
    unsigned map = is_short ? 1 : first & (prefix == 0x62 ? 7 : 31);
    char form = read_escaped_opcode(bytes, map, encoding);
    /* A later extension may give the maps of one prefix to another, with other forms. */
    bool is_known_map = prefix == 0x8f || map <= (prefix == 0x62 ? 6 : 3);
    return (char)(is_known_map ? form : 'x');
}

/* Reads the prefixes and the opcode, and returns the form of the rest. */
static char read_opcode(struct cursor *bytes, struct x86_encoding *encoding)
{
    uint8_t byte = read_prefixes(bytes, encoding);
    if (is_vector_prefix(byte, bytes, encoding->word_size))
        return read_vector_opcode(bytes, byte, encoding);
    encoding->opcode = byte;
    if (byte != 0x0f)
        return one_byte_forms[byte];
    uint8_t escape = bytes->left ? *bytes->next : 0;
    unsigned map = escape == 0x38 ? 2 : escape == 0x3a ? 3 : 1;
    cursor_bytes(bytes, map > 1);
    return read_escaped_opcode(bytes, map, encoding);
}

static void read_operands(struct cursor *bytes, struct x86_encoding *encoding)
{
    uint8_t byte = cursor_u8(bytes);
    unsigned mode = byte >> 6;
    unsigned base = byte & 7;
    unsigned high = encoding->rex & X86_REX_B ? 8 : 0;
    encoding->reg = (byte >> 3 & 7) | (encoding->rex & X86_REX_R ? 8 : 0);
    if (mode == 3) {
        encoding->rm = (uint8_t)(base | high);
        return;
    }
    if ((encoding->prefixes & X86_PREFIX_ADDRESS_SIZE) && encoding->word_size == 4) {
        cursor_bytes(bytes, mode == 0 && base == 6 ? 2 : mode); /* a 16-bit address */
        return;
    }
    if (base == 4) { /* a SIB byte follows */
        byte = cursor_u8(bytes);
        base = byte & 7;
        if ((byte >> 3 & 7) != 4 || (encoding->rex & X86_REX_X))
            encoding->scale = (uint8_t)(1 << (byte >> 6));
    }
    bool has_base = mode != 0 || base != 5;
    if (has_base && !encoding->scale)
        encoding->base = (uint8_t)(base | high);
    encoding->displacement = read_signed(bytes, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
}

static size_t immediate_size(char form, const struct x86_encoding *encoding)
{
    size_t operand = x86_has_short_operand(encoding) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'm': /* AMD's EXTRQ and INSERTQ have two bytes */
        return encoding->opcode == X86_MAP_0F + 0x78 &&
                       (encoding->prefixes & (X86_PREFIX_OPERAND_SIZE | X86_PREFIX_F2)) &&
                       !(encoding->prefixes & X86_PREFIX_VECTOR)
                   ? 2
                   : 0;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return encoding->rex & X86_REX_W ? 8 : operand;
    case 'a':
        return encoding->word_size / (encoding->prefixes & X86_PREFIX_ADDRESS_SIZE ? 2U : 1U);
    case 'f':
        return operand + 2;
    case 't':
        return (encoding->reg & 7) > 1 ? 0 : encoding->opcode & 1 ? operand : 1;
    default:
        return 0;
    }
}

/* The one-byte opcodes that 64-bit mode drops, and the gaps in the groups that ModRM selects. */
static bool is_undefined(const struct x86_encoding *encoding)
{
    unsigned selector = encoding->reg & 7;
    bool in_memory = encoding->rm == X86_NO_REGISTER;
    switch (encoding->opcode) {
    /* clang-format off */
    case 0x06: case 0x07: case 0x0e: case 0x16: case 0x17: case 0x1e: case 0x1f: case 0x27:
    case 0x2f: case 0x37: case 0x3f: case 0x60: case 0x61: case 0x82: case 0x9a: case 0xce:
    case 0xd4: case 0xd5: case 0xd6: case 0xea:
        /* clang-format on */
        return encoding->word_size == 8;
    case 0x8d:
        return !in_memory;
    case 0x8f:
        return selector != 0;
    case 0xe8:
    case 0xe9:
    case X86_MAP_0F + 0x80 ... X86_MAP_0F + 0x8f: /* Intel and AMD differ on the length of these */
        return x86_has_short_operand(encoding);
    case 0xc6:
    case 0xc7:
        return selector != 0 && (selector != 7 || encoding->rm != 0); /* XABORT and XBEGIN */
    case 0xfe:
        return selector > 1;
    case 0xff:
        return selector == 7 || ((selector == 3 || selector == 5) && !in_memory);
    default:
        return false;
    }
}

/* Flattened, so that the cursor stays in registers. */
__attribute__((flatten)) bool x86_encoding_read(const uint8_t *start, size_t size,
                                                uint8_t word_size, struct x86_encoding *encoding)
{
    size_t available = MIN(size, (size_t)MAX_INSTRUCTION_BYTES);
    struct cursor bytes = cursor_over(start, available);
    *encoding = (struct x86_encoding){word_size, .rm = X86_NO_REGISTER, .base = X86_NO_REGISTER};
    char form = read_opcode(&bytes, encoding);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_operands(&bytes, encoding);
    encoding->immediate = read_signed(&bytes, immediate_size(form, encoding));
    encoding->length = bytes.failed ? 1 : (uint8_t)(available - bytes.left);
    return !bytes.failed && form != 'x' && !is_undefined(encoding);
}
