/* Checks the rules that are inferred from machine code against the compiler's own unwind table.
 *
 * Usage: compare_inference FILE STRIDE
 * For every STRIDE-th return address and every STRIDE-th instruction of .text that the table
 * covers, it prints a line: "return" or "leaf", the address, and "right", "wrong" or "none". */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "arch/sysv_rules.h"
#include "arch/x86/decoder.h"
#include "format/elf/elf_code.h"
#include "unwind/elf/cfi.h"

struct comparison {
    struct code_span span;
    Dwarf_CFI *table;
    struct intern_table programs;
};

static void compare_at(struct comparison *comparison, uint64_t address, bool interrupted)
{
    struct cfi_row row;
    struct rule inferred;
    if (!cfi_find_row(comparison->table, address - !interrupted, comparison->span.code.word_size,
                      &comparison->programs, &row) ||
        row.rule.flags || row.rule.cfa.kind != RULE_VALUE_SUM)
        return;
    struct rule known = row.rule;
    const char *result = "none";
    if (sysv_infer_rule(&comparison->span, address, interrupted, &inferred)) {
        /* Both the stack pointer and the frame pointer may lead to the frame's base. */
        if (!(inferred.flags & RULE_ENDS) && inferred.cfa.base != known.cfa.base)
            return;
        bool same = inferred.cfa.kind == known.cfa.kind && inferred.cfa.offset == known.cfa.offset;
        result = same ? "right" : "wrong";
    }
    printf("%s %" PRIx64 " %s\n", interrupted ? "leaf" : "return", address, result);
}

int main(int argc, char **argv)
{
    struct elf_file *file;
    GElf_Shdr text;
    struct comparison comparison = {0};
    if (argc != 3 || elf_file_open(open(argv[1], O_RDONLY), &file) ||
        !elf_file_section(file, ".text", &text) ||
        !elf_code_around(file, text.sh_addr, &comparison.span))
        return 1;
    comparison.table = dwarf_getcfi_elf(file->elf);
    unsigned long stride = strtoul(argv[2], NULL, 10);
    unsigned long instructions = 0;
    unsigned long calls = 0;
    struct x86_instruction at;
    for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size;
         address = at.next) {
        at = x86_decode(&comparison.span.code, address);
        if (at.traits & X86_INVALID)
            continue;
        /* Padding between functions never runs. */
        if (at.kind != X86_NOP && ++instructions % stride == 0)
            compare_at(&comparison, address, true);
        if (at.kind == X86_CALL && ++calls % stride == 0)
            compare_at(&comparison, at.next, false);
    }
    dwarf_cfi_end(comparison.table);
    intern_deinit(&comparison.programs);
    elf_file_close(file);
    return 0;
}
