/* Checks our x86 decoder against Zydis.
 *
 * Usage: compare_decoder FILE
 * It decodes each instruction of .text that the unwind table covers, which leaves out data. For
 * each difference it prints a line with the address and what differs, and at the end how many it
 * compared.
 */
#include <Zydis/Zydis.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/x86/decoder.h"
#include "format/elf/elf_code.h"

struct reference {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint32_t written_by(const struct reference *reference)
{
    uint32_t written = 0;
    for (size_t index = 0; index < reference->instruction.operand_count; index++) {
        const ZydisDecodedOperand *operand = &reference->operands[index];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64)
            written |= REGISTER_BIT(ZydisRegisterGetId(whole));
    }
    return written;
}

static bool has_same_flow(const struct x86_instruction *ours, const struct reference *reference)
{
    const ZydisDecodedOperand *first = reference->operands;
    bool is_direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;
    if (ours->traits & X86_CALLS_NEXT)
        return is_direct && !first->imm.value.u;
    if (ours->target != (is_direct ? ours->next + first->imm.value.u : 0))
        return false;
    switch (reference->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return ours->kind == X86_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return ours->kind >= X86_JUMP && ours->kind <= X86_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return ours->kind == X86_RETURN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return ours->kind == X86_TRAP;
    default:
        return is_direct ? ours->kind == X86_BRANCH : x86_is_straight(ours);
    }
}

static const char *find_difference(const struct x86_instruction *ours, uint64_t address,
                                   const struct reference *reference)
{
    if ((ours->traits & X86_INVALID) || ours->next != address + reference->instruction.length)
        return "length";
    if (!has_same_flow(ours, reference))
        return "flow";
    /* Padding may write a register's own value to it. */
    if (ours->kind == X86_NOP || ours->kind == X86_CALL || ours->kind == X86_RETURN)
        return NULL;
    /* To give up a scratch register needlessly does no harm. */
    uint32_t scratch =
        REGISTER_BIT(REGISTER_AX) | REGISTER_BIT(REGISTER_CX) | REGISTER_BIT(REGISTER_DX);
    uint32_t written = written_by(reference);
    /* Zydis 4.0 leaves out that CMPS and SCAS advance their pointers. */
    unsigned opcode = ours->opcode & ~1U;
    if (opcode == 0xa6 || opcode == 0xae)
        written |= REGISTER_BIT(REGISTER_DI) | (opcode == 0xa6 ? REGISTER_BIT(REGISTER_SI) : 0);
    return (written & ~ours->written) || (ours->written & ~written & ~scratch) ? "registers" : NULL;
}

/* The end of the table's row that covers the address, or 0. */
static uint64_t covered_until(Dwarf_CFI *table, uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Addr end = 0;
    if (dwarf_cfi_addrframe(table, address, &frame) == 0) {
        dwarf_frame_info(frame, NULL, &end, NULL);
        free(frame);
    }
    return end;
}

int main(int argc, char **argv)
{
    struct elf_file *file;
    GElf_Shdr text;
    struct code_span span;
    if (argc != 2 || elf_file_open(open(argv[1], O_RDONLY), &file) ||
        !elf_file_section(file, ".text", &text) || !elf_code_around(file, text.sh_addr, &span))
        return 1;
    bool wide = file->word_size == 8;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    Dwarf_CFI *table = dwarf_getcfi_elf(file->elf);
    uint64_t compared = 0;
    for (uint64_t address = text.sh_addr, end = 0; address < text.sh_addr + text.sh_size;) {
        end = address < end ? end : covered_until(table, address);
        struct cursor bytes = span.code.at(&span.code, address);
        struct reference reference;
        if (!end ||
            !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.next, bytes.left,
                                                 &reference.instruction, reference.operands))) {
            address++;
            continue;
        }
        struct x86_instruction ours = x86_decode(&span.code, address);
        const char *difference = find_difference(&ours, address, &reference);
        if (difference)
            printf("%" PRIx64 " %s %s\n", address,
                   ZydisMnemonicGetString(reference.instruction.mnemonic), difference);
        compared++;
        address += reference.instruction.length;
    }
    printf("%" PRIu64 "\n", compared);
    dwarf_cfi_end(table);
    elf_file_close(file);
    return 0;
}
