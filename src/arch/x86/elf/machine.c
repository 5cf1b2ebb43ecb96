#include "arch/elf/machine.h"

#include <elf.h>

const char *machine_name(void)
{
    return "x86";
}

uint16_t machine_number(void)
{
    return EM_X86_64;
}

uint8_t machine_word_size(uint16_t number)
{
    return number == EM_X86_64 ? 8 : number == EM_386 ? 4 : 0;
}

enum relocation_kind machine_relocation_kind(uint8_t word_size, uint64_t type)
{
    /* These two types have the same numbers on i386. */
    if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)
        return RELOCATION_SYMBOL;
    uint64_t resolver = word_size == 4 ? R_386_IRELATIVE : R_X86_64_IRELATIVE;
    return type == resolver ? RELOCATION_RESOLVER : RELOCATION_OTHER;
}
