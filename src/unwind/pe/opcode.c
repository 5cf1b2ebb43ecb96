#include "unwind/pe/opcode.h"

#include "base/compiler.h"

enum {
    MAX_LENGTH = 15,
    MAX_CALL_LENGTH = 7, /* without its prefixes */
    DIRECT_CALL_LENGTH = 5,
    SECOND_MAP = 0x100,
    OTHER_MAP = 0x200,
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

/* What follows each opcode. m: a ModRM byte. b, w: an immediate of one or two bytes. z: one of the
 * operand's size. B, Z: ModRM and then b or z. v: z, or eight bytes. a: an address. f: a far
 * pointer. e: three bytes. t: ModRM, and an immediate for TEST only. p marks a prefix. */
static const char first_map[] = "mmmmbz..mmmmbz..mmmmbz..mmmmbz..mmmmbzp.mmmmbzp.mmmmbzp.mmmmbzp."
                                "..................................mmppppzZbB....bbbbbbbbbbbbbbbb"
                                "BZBBmmmmmmmmmmmm..........f.....aaaa....bz......bbbbbbbbvvvvvvvv"
                                "BBw.mmBZe.w..b..mmmmbb..mmmmmmmmbbbbbbbbzzfb....p.pp..tt......mm";
static const char second_map[] = "mmmm.........m.Bmmmmmmmmmmmmmmmmmmmm....mmmmmmmm................"
                                 "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mm..mmmm"
                                 "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm...mBm.....mBmmmmmmmmmmmmmBmmmmm"
                                 "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";
_Static_assert(sizeof(first_map) == 257 && sizeof(second_map) == 257, "a form for each byte");

struct fields {
    uint8_t word_size;
    bool short_operand;
    bool short_address;
    uint8_t rex;
    unsigned code;
    uint8_t reg;
    uint8_t base; /* the operand itself, unless `in_memory` */
    bool in_memory;
    bool indexed;
    int32_t displacement;
    int32_t immediate;
};

static int32_t read_signed(struct cursor *bytes, size_t size)
{
    uint64_t value = cursor_unsigned(bytes, size);
    return size == 1 ? (int8_t)value : (int32_t)value;
}

static char read_escaped(struct cursor *bytes, unsigned map, struct fields *fields)
{
    fields->code = OTHER_MAP;
    uint8_t byte = cursor_u8(bytes);
    return (char)(map == 1 ? second_map[byte] : map == 3 ? 'B' : 'm');
}

/* Reads the prefixes and the opcode, and returns the form of the rest. */
static char read_code(struct cursor *bytes, struct fields *fields)
{
    uint8_t byte = cursor_u8(bytes);
    for (; first_map[byte] == 'p'; byte = cursor_u8(bytes)) {
        fields->short_operand |= byte == 0x66;
        fields->short_address |= byte == 0x67;
    }
    if (fields->word_size == 8 && byte >> 4 == 4) {
        fields->rex = byte;
        fields->short_operand &= !(byte & REX_W);
        byte = cursor_u8(bytes);
    }
    fields->code = byte;
    if (byte == 0x0f) {
        byte = cursor_u8(bytes);
        fields->code = SECOND_MAP + byte;
        if (byte == 0x38 || byte == 0x3a)
            return read_escaped(bytes, byte == 0x38 ? 2 : 3, fields);
        return second_map[byte];
    }
    bool is_vector = (byte == 0xc4 || byte == 0xc5 || byte == 0x62) && bytes->left &&
                     (fields->word_size == 8 || *bytes->next >= 0xc0);
    if (!is_vector)
        return first_map[byte];
    unsigned map = cursor_unsigned(bytes, byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3) & 7;
    return read_escaped(bytes, byte == 0xc5 ? 1 : map, fields);
}

static void read_operands(struct cursor *bytes, struct fields *fields)
{
    uint8_t byte = cursor_u8(bytes);
    unsigned mode = byte >> 6;
    unsigned base = byte & 7;
    fields->reg = (byte >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
    fields->in_memory = mode != 3;
    if (fields->in_memory && fields->short_address && fields->word_size == 4) {
        cursor_bytes(bytes, mode == 0 && base == 6 ? 2 : mode);
        return;
    }
    if (fields->in_memory && base == 4) {
        byte = cursor_u8(bytes);
        base = byte & 7;
        fields->indexed = (byte >> 3 & 7) != 4 || (fields->rex & REX_X);
    }
    bool has_base = mode != 0 || base != 5;
    if (has_base && !fields->indexed)
        fields->base = (uint8_t)(base | (fields->rex & REX_B ? 8 : 0));
    fields->displacement = read_signed(bytes, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
}

static size_t immediate_size(char form, const struct fields *fields)
{
    size_t operand = fields->short_operand ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return operand;
    case 'v':
        return fields->rex & REX_W ? 8 : operand;
    case 'a':
        return fields->word_size >> fields->short_address;
    case 'f':
        return operand + 2;
    case 't':
        return (fields->reg & 7) > 1 ? 0 : fields->code & 1 ? operand : 1;
    default:
        return 0;
    }
}

static struct opcode make(enum opcode_kind kind, unsigned destination, unsigned source,
                          int32_t amount)
{
    return (struct opcode){kind, (uint8_t)destination, (uint8_t)source, amount, 0, 0};
}

static struct opcode plain(enum opcode_kind kind, int32_t amount)
{
    return make(kind, OPCODE_NO_REGISTER, OPCODE_NO_REGISTER, amount);
}

static struct opcode overwrite(unsigned destination)
{
    return make(OPCODE_SUM, destination, OPCODE_NO_REGISTER, 0);
}

/* Instructions on whole words. Of arithmetic, only what compilers do to a stack pointer counts. */
static struct opcode classify_data(const struct fields *fields)
{
    unsigned operand = fields->in_memory ? OPCODE_NO_REGISTER : fields->base;
    switch (fields->code) {
    case 0x81:
    case 0x83:
        if (fields->in_memory || fields->reg == 7)
            break;
        if (fields->reg != 0 && fields->reg != 5)
            return overwrite(operand);
        return make(OPCODE_SUM, operand, operand,
                    fields->reg ? (int32_t) - (uint32_t)fields->immediate : fields->immediate);
    case 0x89:
        return make(fields->in_memory ? OPCODE_STORE : OPCODE_SUM, fields->base, fields->reg,
                    fields->displacement);
    case 0x8d:
        if (fields->reg == fields->base && !fields->displacement)
            return plain(OPCODE_PADDING, 0);
        __attribute__((fallthrough));
    case 0x8b:
        return make(fields->in_memory && fields->code == 0x8b ? OPCODE_LOAD : OPCODE_SUM,
                    fields->reg, fields->base, fields->displacement);
    case 0x01:
    case 0x21:
    case 0x29:
        return overwrite(operand);
    case 0x03:
    case 0x23:
    case 0x2b:
        return overwrite(fields->reg);
    case 0x87:
        return overwrite(operand == REGISTER_SP ? operand : fields->reg);
    case 0x94:
        return overwrite(fields->rex & REX_B ? REGISTER_R12 : REGISTER_SP);
    default:
        break;
    }
    return plain(OPCODE_OTHER, 0);
}

static struct opcode classify_computed(const struct fields *fields)
{
    switch (fields->reg & 7) {
    case 2:
        return plain(OPCODE_CALL, 0);
    case 4:
        /* x64 compilers mark a tail call with REX.W, unless it goes through an import's slot. */
        if ((fields->rex & REX_W) ||
            (fields->in_memory && !fields->indexed &&
             (fields->word_size == 4 || fields->base == OPCODE_NO_REGISTER)))
            return plain(OPCODE_FORWARD, 0);
        return make(OPCODE_SWITCH, OPCODE_NO_REGISTER,
                    fields->in_memory ? OPCODE_NO_REGISTER : fields->base, 0);
    case 5:
        return plain(OPCODE_TRAP, 0);
    case 6:
        return plain(OPCODE_PUSH, 0);
    default:
        return plain(OPCODE_OTHER, 0);
    }
}

static struct opcode classify(const struct fields *fields)
{
    unsigned embedded = (fields->code & 7) | (fields->rex & REX_B ? 8 : 0);
    switch (fields->code) {
    case 0x50 ... 0x57:
        return make(OPCODE_PUSH, OPCODE_NO_REGISTER, embedded, 0);
    case 0x58 ... 0x5f:
        return make(OPCODE_POP, embedded, OPCODE_NO_REGISTER, 0);
    case 0x06:
    case 0x0e:
    case 0x16:
    case 0x1e:
    case 0x68:
    case 0x6a:
    case 0x9c:
        return plain(OPCODE_PUSH, 0);
    case 0x07:
    case 0x1f:
    case 0x8f:
    case 0x9d:
        return plain(OPCODE_POP, 0);
    case 0x60:
    case 0x61:
    case 0xc8:
        return overwrite(REGISTER_SP);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case SECOND_MAP + 0x80 ... SECOND_MAP + 0x8f:
        return plain(OPCODE_BRANCH, 0);
    case 0x90:
    case SECOND_MAP + 0x1f:
        return plain(OPCODE_PADDING, 0);
    case 0xc2:
    case 0xc3:
        return plain(OPCODE_RETURN, fields->immediate);
    case 0xc9:
        return plain(OPCODE_LEAVE, 0);
    case 0xcd:
        return plain(fields->immediate == 0x29 ? OPCODE_TRAP : OPCODE_OTHER, 0); /* __fastfail */
    case 0xca ... 0xcc:
    case 0xcf:
    case 0xea:
    case 0xf4:
    case SECOND_MAP + 0x0b:
        return plain(OPCODE_TRAP, 0);
    case 0xe8:
        /* x86 code learns its own address by calling the next instruction. */
        return plain(fields->immediate || fields->word_size == 8 ? OPCODE_CALL : OPCODE_PUSH, 0);
    case 0xe9:
    case 0xeb:
        return plain(OPCODE_JUMP, 0);
    case 0xff:
        return classify_computed(fields);
    default:
        if (fields->short_operand || (fields->word_size == 8 && !(fields->rex & REX_W)))
            return plain(OPCODE_OTHER, 0);
        return classify_data(fields);
    }
}

struct opcode opcode_decode(struct pe_code *code, uint32_t address)
{
    struct cursor bytes = code->at(code, address);
    size_t available = bytes.left = MIN(bytes.left, (size_t)MAX_LENGTH);
    struct fields fields = {.word_size = code->word_size, .base = OPCODE_NO_REGISTER};
    char form = read_code(&bytes, &fields);
    if (strchr("mBZt", form))
        read_operands(&bytes, &fields);
    fields.immediate = read_signed(&bytes, immediate_size(form, &fields));
    struct opcode opcode = bytes.failed ? plain(OPCODE_TRAP, 0) : classify(&fields);
    opcode.next = address + (bytes.failed ? 1 : (uint32_t)(available - bytes.left));
    if (opcode.kind >= OPCODE_CALL && opcode.kind <= OPCODE_JUMP && fields.code != 0xff)
        opcode.target = opcode.next + (uint32_t)fields.immediate;
    return opcode;
}

bool opcode_follows_call(struct pe_code *code, uint32_t address, uint32_t *target)
{
    /* Bytes can be read backwards in several ways. A direct call that hits code is seldom chance.
     */
    struct opcode call = opcode_decode(code, address - DIRECT_CALL_LENGTH);
    bool is_direct = call.kind == OPCODE_CALL && call.next == address && call.target;
    *target = is_direct && code->at(code, call.target).left ? call.target : 0;
    /* A hook, or a JIT's code, may call beyond the bytes that we have. */
    if (is_direct)
        return true;
    for (uint32_t length = 2; length <= MAX_CALL_LENGTH; length++) {
        call = opcode_decode(code, address - length);
        if (call.kind == OPCODE_CALL && call.next == address)
            return true;
    }
    return false;
}
