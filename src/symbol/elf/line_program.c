/* The state machine and its opcodes are in DWARF 5, sections 6.2.2 to 6.2.5. */
#include "symbol/elf/line_program.h"

#include <dwarf.h>

bool line_program_init(struct line_program *program, uint16_t version, struct cursor *header,
                       struct cursor code)
{
    *program = (struct line_program){.code = code, .is_sequence_over = true};
    program->address_step = cursor_u8(header);
    /* Operations per instruction, from DWARF 4 on, and whether rows start as statements. */
    cursor_bytes(header, version >= 4 ? 2 : 1);
    program->line_base = (int8_t)cursor_u8(header);
    program->line_range = cursor_u8(header);
    program->first_special = cursor_u8(header);
    program->operand_counts = cursor_bytes(header, program->first_special - 1ULL);
    return !header->failed && program->line_range;
}

static void run_extended(struct line_program *program)
{
    struct cursor operands = cursor_slice(&program->code, cursor_uleb128(&program->code));
    uint8_t opcode = cursor_u8(&operands);
    if (operands.failed)
        cursor_fail(&program->code);
    else if (opcode == DW_LNE_end_sequence)
        program->is_sequence_over = true;
    else if (opcode == DW_LNE_set_address && operands.left <= sizeof(uint64_t))
        program->state.address = cursor_unsigned(&operands, operands.left);
}

static void advance(struct line_program *program, uint64_t steps)
{
    program->state.address += steps * program->address_step;
}

/* Returns whether the instruction makes a row. */
static bool run_instruction(struct line_program *program)
{
    struct cursor *code = &program->code;
    uint8_t opcode = cursor_u8(code);
    if (opcode >= program->first_special) {
        int special = opcode - program->first_special;
        advance(program, special / program->line_range);
        program->state.line += program->line_base + special % program->line_range;
        return true;
    }
    switch (opcode) {
    case 0:
        run_extended(program);
        return program->is_sequence_over;
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        advance(program, cursor_uleb128(code));
        break;
    case DW_LNS_advance_line:
        program->state.line += (uint32_t)cursor_sleb128(code);
        break;
    case DW_LNS_set_file:
        program->state.file = (uint32_t)cursor_uleb128(code);
        break;
    case DW_LNS_const_add_pc:
        advance(program, (UINT8_MAX - program->first_special) / program->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        program->state.address += cursor_u16(code);
        break;
    default:
        for (int left = program->operand_counts[opcode - 1]; left; left--)
            cursor_uleb128(code);
    }
    return false;
}

bool line_program_next(struct line_program *program, struct line_row *row)
{
    if (program->is_sequence_over)
        program->state = (struct line_row){.file = 1, .line = 1};
    program->is_sequence_over = false;
    while (program->code.left) {
        if (run_instruction(program)) {
            *row = program->state;
            return true;
        }
    }
    return false;
}
