/* The numbers that ELF gives to this processor and to its relocations. */
#pragma once

#include <stdint.h>

/* As messages name it. */
const char *machine_name(void);

/* The e_machine of its 64-bit binaries. */
uint16_t machine_number(void);

/* 4 or 8, or 0 for the e_machine of another processor. */
uint8_t machine_word_size(uint16_t number);

/* What a dynamic relocation puts into a slot of the global offset table. */
enum relocation_kind {
    RELOCATION_OTHER,
    RELOCATION_SYMBOL,   /* its symbol's address */
    RELOCATION_RESOLVER, /* what the ifunc resolver at its addend returns */
};

enum relocation_kind machine_relocation_kind(uint8_t word_size, uint64_t type);
