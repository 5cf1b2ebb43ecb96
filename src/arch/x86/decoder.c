#include "arch/x86/decoder.h"

#include "arch/x86/written_registers.h"

enum {
    MAX_CALL_BYTES = 7, /* without its prefixes */
    DIRECT_CALL_BYTES = 5,
};

static enum x86_kind sum(struct x86_instruction *at, unsigned destination, unsigned source,
                         int32_t amount)
{
    if (destination == X86_NO_REGISTER || source == X86_NO_REGISTER)
        return X86_OTHER;
    at->destination = (uint8_t)destination;
    at->source = (uint8_t)source;
    at->amount = amount;
    return X86_SUM;
}

/* The register that gives the operand's address when the displacement is added, if one does. */
static uint8_t plain_base(const struct x86_encoding *encoding)
{
    bool is_plain =
        !encoding->is_thread_relative && !(encoding->prefixes & X86_PREFIX_ADDRESS_SIZE);
    return is_plain ? encoding->base : X86_NO_REGISTER;
}

static enum x86_kind with_memory(struct x86_instruction *at, const struct x86_encoding *encoding,
                                 enum x86_kind kind)
{
    at->base = plain_base(encoding);
    at->amount = encoding->displacement;
    return kind;
}

static enum x86_kind with_target(struct x86_instruction *at, const struct x86_encoding *encoding,
                                 enum x86_kind kind)
{
    at->target = at->next + (uint64_t)encoding->immediate;
    return kind;
}

/* Instructions on whole words. Of arithmetic, only what compilers do to a stack pointer counts. */
static enum x86_kind classify_data(struct x86_instruction *at, const struct x86_encoding *encoding)
{
    bool is_whole = encoding->word_size == 8 ? encoding->rex & X86_REX_W
                                             : !(encoding->prefixes & X86_PREFIX_OPERAND_SIZE);
    bool in_memory = encoding->rm == X86_NO_REGISTER;
    switch (is_whole ? encoding->opcode : 0) {
    case 0x81:
    case 0x83: /* ADD or SUB of a constant */
        if (encoding->reg != 0 && encoding->reg != 5)
            return X86_OTHER;
        return sum(at, encoding->rm, encoding->rm,
                   (int32_t)((uint32_t)encoding->immediate * (encoding->reg ? UINT32_MAX : 1)));
    case 0x89: /* MOV */
        if (!in_memory)
            return sum(at, encoding->rm, encoding->reg, 0);
        at->source = encoding->reg;
        return with_memory(at, encoding, X86_STORE);
    case 0x8b: /* MOV */
        if (!in_memory)
            return sum(at, encoding->reg, encoding->rm, 0);
        at->destination = encoding->reg;
        return with_memory(at, encoding, X86_LOAD);
    case 0x8d: /* LEA, with which i386 assemblers also pad */
        if (encoding->reg == plain_base(encoding) && !encoding->displacement)
            return X86_NOP;
        return sum(at, encoding->reg, plain_base(encoding), encoding->displacement);
    default:
        return X86_OTHER;
    }
}

static enum x86_kind classify_indirect_jump(struct x86_instruction *at,
                                            const struct x86_encoding *encoding)
{
    bool is_narrow = encoding->word_size == 4;
    bool has_slot = encoding->rm == X86_NO_REGISTER && !encoding->scale;
    bool is_global = encoding->base == X86_NO_REGISTER;
    /* Position-independent i386 code keeps the GOT's address in EBX. */
    if (has_slot && (is_global || (is_narrow && encoding->base == REGISTER_BX)))
        at->traits |= X86_THROUGH_GOT;
    /* x64 compilers mark a tail call with REX.W, unless it goes through an import's slot. */
    if ((encoding->rex & X86_REX_W) || (has_slot && (is_narrow || is_global)))
        return X86_TAIL_JUMP;
    at->source = encoding->rm;
    return X86_INDIRECT_JUMP;
}

static enum x86_kind classify_group_5(struct x86_instruction *at,
                                      const struct x86_encoding *encoding)
{
    switch (encoding->reg & 7) {
    case 2:
        at->source = encoding->rm;
        return with_memory(at, encoding, X86_CALL);
    case 4:
        return classify_indirect_jump(at, encoding);
    case 3:
    case 5: /* a far call or jump */
        return X86_TRAP;
    case 6:
        at->source = encoding->rm;
        return with_memory(at, encoding, X86_PUSH);
    default:
        return X86_OTHER;
    }
}

static enum x86_kind classify(struct x86_instruction *at, const struct x86_encoding *encoding)
{
    /* clang-format off */
    switch (encoding->opcode) {
    case 0x50 ... 0x57:
        at->source = (uint8_t)x86_embedded_register(encoding);
        return X86_PUSH;
    case 0x58 ... 0x5f:
        at->destination = (uint8_t)x86_embedded_register(encoding);
        return X86_POP;
    case 0x8f:
        at->destination = encoding->rm;
        return with_memory(at, encoding, X86_POP);
    /* Segment registers, constants and the flags. */
    case 0x06: case 0x0e: case 0x16: case 0x1e: case 0x68: case 0x6a: case 0x9c:
    case X86_MAP_0F + 0xa0: case X86_MAP_0F + 0xa8:
        return X86_PUSH;
    case 0x07: case 0x17: case 0x1f: case 0x9d: case X86_MAP_0F + 0xa1: case X86_MAP_0F + 0xa9:
        return X86_POP;
    case 0x70 ... 0x7f: case 0xe0 ... 0xe3: case X86_MAP_0F + 0x80 ... X86_MAP_0F + 0x8f:
        return with_target(at, encoding, X86_BRANCH);
    case 0xc7: /* XBEGIN, or MOV of a constant */
        return encoding->reg == 7 ? with_target(at, encoding, X86_BRANCH) : X86_OTHER;
    case 0x90: /* with REX.B it exchanges R8 and RAX */
        return encoding->rex & X86_REX_B ? X86_OTHER : X86_NOP;
    case X86_MAP_0F + 0x1f:
        return X86_NOP;
    case 0xc2: case 0xc3:
        at->amount = encoding->immediate;
        return X86_RETURN;
    case 0xc9:
        return X86_LEAVE;
    case 0xcd: /* INT 29h is Windows' __fastfail */
        return encoding->immediate == 0x29 ? X86_TRAP : X86_OTHER;
    /* Far calls, returns and jumps, INT3, HLT, UD2, UD1 and UD0. */
    case 0x9a: case 0xca ... 0xcc: case 0xcf: case 0xea: case 0xf4:
    case X86_MAP_0F + 0x0b: case X86_MAP_0F + 0xb9: case X86_MAP_0F + 0xff:
        return X86_TRAP;
    case 0xe8:
        if (encoding->immediate || encoding->word_size == 8)
            return with_target(at, encoding, X86_CALL);
        at->traits |= X86_CALLS_NEXT;
        return X86_PUSH;
    case 0xe9: case 0xeb:
        return with_target(at, encoding, X86_JUMP);
    case 0xff:
        return classify_group_5(at, encoding);
    default:
        return classify_data(at, encoding);
    }
    /* clang-format on */
}

/* Flattened, so that the fields stay in registers and are stored once. */
__attribute__((flatten)) struct x86_instruction x86_decode(struct code *code, uint64_t address)
{
    struct cursor bytes = code->at(code, address);
    struct x86_encoding encoding;
    bool is_valid = x86_encoding_read(bytes.next, bytes.left, code->word_size, &encoding);
    struct x86_instruction at = {X86_TRAP,        X86_NO_REGISTER,
                                 X86_NO_REGISTER, X86_NO_REGISTER,
                                 X86_INVALID,     .next = address + encoding.length};
    if (!is_valid)
        return at;
    at.traits = encoding.scale >= 4 ? X86_READS_TABLE : 0;
    at.prefixes = encoding.prefixes;
    at.opcode = encoding.opcode;
    at.kind = encoding.prefixes & X86_PREFIX_VECTOR ? X86_OTHER : classify(&at, &encoding);
    if (at.kind != X86_NOP)
        at.written = (uint16_t)x86_written_registers(&encoding);
    if (at.kind == X86_PUSH || at.kind == X86_POP)
        at.written |= REGISTER_BIT(REGISTER_SP);
    /* With a 16-bit operand, these move no whole word. */
    if ((at.kind == X86_PUSH || at.kind == X86_POP || at.kind == X86_LEAVE) &&
        x86_has_short_operand(&encoding))
        at.kind = X86_OTHER;
    return at;
}

bool x86_matches(struct code *code, uint64_t address, const char *pattern, size_t size)
{
    struct cursor bytes = code->at(code, address);
    if (bytes.left < size)
        return false;
    for (size_t index = 0; index < size; index++) {
        if (bytes.next[index] != (uint8_t)pattern[index] && pattern[index] != '?')
            return false;
    }
    return true;
}

bool code_follows_call(struct code *code, uint64_t address, uint64_t *target)
{
    /* Bytes can be read backwards in several ways. A direct call is the least likely by chance. */
    struct x86_instruction call = x86_decode(code, address - DIRECT_CALL_BYTES);
    if (call.traits & X86_CALLS_NEXT)
        call = (struct x86_instruction){X86_CALL, .target = call.next, .next = call.next};
    bool is_direct = call.kind == X86_CALL && call.next == address && call.target;
    *target = is_direct ? call.target : 0;
    if (is_direct)
        return true;
    for (unsigned length = 2; length <= MAX_CALL_BYTES; length++) {
        call = x86_decode(code, address - length);
        if (call.kind == X86_CALL && call.next == address)
            return true;
    }
    return false;
}

bool code_next_instruction(struct code *code, uint64_t *address, uint64_t *jump_target)
{
    struct x86_instruction at = x86_decode(code, *address);
    *address = at.next;
    *jump_target = at.kind == X86_CALL ? 0 : at.target;
    return !(at.traits & X86_INVALID);
}
