#include "arch/getter.h"

#include "arch/x86/decoder.h"

enum {
    MAX_INSTRUCTIONS = 8,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_LOAD_ABSOLUTE = 0xa1,
};

/* `pointer` is the value of RAX, or 0. */
static uint64_t operand_of(const struct x86_encoding *encoding, uint64_t next, uint64_t pointer)
{
    uint64_t displacement = (uint64_t)encoding->displacement;
    if (encoding->scale || encoding->rm != X86_NO_REGISTER || encoding->is_thread_relative)
        return 0;
    if (encoding->base == X86_NO_REGISTER)
        return encoding->word_size == 8 ? next + displacement : (uint32_t)displacement;
    return encoding->base == REGISTER_AX && pointer ? pointer + displacement : 0;
}

uint64_t getter_find_variable(struct code *code, uint64_t function)
{
    uint64_t pointer = 0;
    uint64_t variable = 0;
    for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
        struct x86_instruction instruction = x86_decode(code, function);
        struct cursor bytes = code->at(code, function);
        struct x86_encoding encoding;
        if (!x86_is_straight(&instruction) ||
            !x86_encoding_read(bytes.next, bytes.left, code->word_size, &encoding))
            return instruction.kind == X86_RETURN ? variable : 0;
        function = instruction.next;
        if (!x86_writes(&instruction, REGISTER_AX))
            continue;
        uint64_t address = operand_of(&encoding, function, pointer);
        pointer = variable = 0;
        if (encoding.opcode == OPCODE_LOAD_ABSOLUTE && code->word_size == 4) {
            cursor_u8(&bytes);
            variable = cursor_u32(&bytes);
        } else if (encoding.opcode == OPCODE_LEA) {
            pointer = address;
        } else if (encoding.opcode == OPCODE_LOAD && (encoding.rex & X86_REX_W)) {
            struct cursor slot = code->at(code, address);
            pointer = cursor_u64(&slot);
        } else if (encoding.opcode == OPCODE_LOAD) {
            variable = address;
        }
    }
    return 0;
}
