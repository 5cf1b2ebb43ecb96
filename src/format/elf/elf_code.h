/* A segment of an ELF file as machine code. */
#pragma once

#include "arch/code.h"
#include "format/elf/elf_file.h"

/* False if the address is in no executable segment. The span borrows the file's bytes. */
static inline bool elf_code_around(const struct elf_file *file, uint64_t address,
                                   struct code_span *span)
{
    struct cursor segment;
    uint64_t start;
    if (!elf_file_code(file, address, &segment, &start))
        return false;
    *span = code_span_over(segment.next, segment.left, start, file->word_size);
    return true;
}
