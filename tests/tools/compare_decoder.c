/* Checks our x86 decoder against Zydis.
 *
 * Usage: compare_decoder FILE | --opcodes
 * It decodes each instruction of .text that the unwind table covers, which leaves out data. For
 * each difference it prints a line with the address and what differs, and at the end how many it
 * compared.
 *
 * With --opcodes it tries each opcode of each map under each prefix. There ours may give up, or
 * name too many registers, but must not get a length wrong or miss a register that is written.
 */
#include <Zydis/Zydis.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/x86/decoder.h"
#include "base/compiler.h"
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

static ZydisDecoder decoder_for(uint8_t word_size)
{
    bool wide = word_size == 8;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    return decoder;
}

/* False if either decoder refuses the bytes, or only the kernel can run them. */
static bool compare_bytes(const ZydisDecoder *decoder, struct code_span span)
{
    struct reference reference;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(decoder, span.bytes, span.size, &reference.instruction,
                                             reference.operands)) ||
        (reference.instruction.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED))
        return false;
    /* Knights Corner had opcodes of its own. SYSENTER comes back with the stack as it was. */
    ZydisISAExt extension = reference.instruction.meta.isa_ext;
    if (extension == ZYDIS_ISA_EXT_KNC || extension == ZYDIS_ISA_EXT_KNCV ||
        reference.instruction.mnemonic == ZYDIS_MNEMONIC_SYSENTER)
        return false;
    struct x86_instruction ours = x86_decode(&span.code, 0);
    if (ours.kind == X86_TRAP)
        return false;
    bool misses_register =
        x86_is_straight(&ours) && ours.kind != X86_NOP && (written_by(&reference) & ~ours.written);
    if (misses_register || ours.next != reference.instruction.length) {
        for (size_t index = 0; index < reference.instruction.length; index++)
            printf("%02x", span.bytes[index]);
        printf(" %s %s\n", ZydisMnemonicGetString(reference.instruction.mnemonic),
               misses_register ? "registers" : "length");
    }
    return true;
}

/* Each opcode after those bytes, with each `reg`, and with operands in a register and in memory. */
static uint64_t compare_map(uint8_t word_size, const uint8_t *lead, size_t size)
{
    ZydisDecoder decoder = decoder_for(word_size);
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
    memcpy(bytes, lead, size);
    uint64_t compared = 0;
    for (unsigned form = 0; form < 256 * 10; form++) {
        unsigned operands = form % 10;
        bytes[size] = (uint8_t)(form / 10);
        bytes[size + 1] = (uint8_t)(operands < 8    ? 0xc7 | operands << 3
                                    : operands == 8 ? 0x5d
                                                    : 0xc0);
        compared += compare_bytes(&decoder, code_span_over(bytes, sizeof(bytes), 0, word_size));
    }
    return compared;
}

static uint64_t compare_legacy_maps(uint8_t word_size)
{
    static const char *const prefixes[] = {"", "\x66", "\xf2", "\xf3"};
    static const char *const escapes[] = {"", "\x0f", "\x0f\x38", "\x0f\x3a"};
    uint64_t compared = 0;
    for (unsigned form = 0; form < (word_size == 8 ? 32 : 16); form++) {
        char lead[8];
        int size = snprintf(lead, sizeof(lead), "%s%s%s", prefixes[form % 4],
                            form < 16 ? "" : "\x48", escapes[form / 4 % 4]);
        compared += compare_map(word_size, (uint8_t *)lead, (size_t)size);
    }
    return compared;
}

/* VEX, XOP and EVEX, with each W and pp, and with vvvv unused or 6. */
static uint64_t compare_vector_maps(void)
{
    static const uint8_t maps[][2] = {{0xc4, 1}, {0xc4, 2},  {0xc4, 3}, {0x8f, 8},
                                      {0x8f, 9}, {0x8f, 10}, {0x62, 1}, {0x62, 2},
                                      {0x62, 3}, {0x62, 5},  {0x62, 6}};
    uint64_t compared = 0;
    for (unsigned form = 0; form < COUNT_OF(maps) * 16; form++) {
        const uint8_t *map = maps[form / 16];
        bool is_evex = map[0] == 0x62;
        uint8_t lead[] = {map[0], map[1] | (is_evex ? 0xf0 : 0xe0),
                          (uint8_t)((form & 3) | (form & 4 ? 0x80 : 0) | (form & 8 ? 0x78 : 0x48) |
                                    (is_evex ? 4 : 0)),
                          0x08};
        compared += compare_map(8, lead, 3U + is_evex);
    }
    return compared;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--opcodes") == 0) {
        printf("%" PRIu64 "\n",
               compare_legacy_maps(4) + compare_legacy_maps(8) + compare_vector_maps());
        return 0;
    }
    struct elf_file *file;
    GElf_Shdr text;
    struct code_span span;
    if (argc != 2 || elf_file_open(open(argv[1], O_RDONLY), &file) ||
        !elf_file_section(file, ".text", &text) || !elf_code_around(file, text.sh_addr, &span))
        return 1;
    ZydisDecoder decoder = decoder_for(file->word_size);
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
