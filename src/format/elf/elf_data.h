/* The bytes of an ELF file, by address or by section. They last until the file is closed. */
#pragma once

#include "format/elf/elf_file.h"

/* The first program header of that type. */
bool elf_data_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment);

/* From the address to the end of its segment. The cursor has failed if the file has no such bytes.
 */
struct cursor elf_data_at(const struct elf_file *file, uint64_t address);

struct elf_relocation {
    uint64_t place;
    uint64_t addend;
};

/* The dynamic relocations of a 64-bit file, which hold their own addends. */
struct cursor elf_data_relocations(const struct elf_file *file);
bool elf_data_next_relocation(struct cursor *rows, struct elf_relocation *row);

/* The address within the file that the loader leaves in the word at `place`, or 0. */
uint64_t elf_data_pointer(const struct elf_file *file, uint64_t place);

/* A section's bytes as they are in the file, or none. */
struct cursor elf_data_stored(const struct elf_file *file, const GElf_Shdr *header);

/* A section such as ".debug_info", decompressed if need be. A missing one is empty. */
MUST_CHECK struct error *elf_data_debug_section(const struct elf_file *file, const char *name,
                                                struct cursor *bytes);

/* What all its compressed sections take once decompressed, as libdw would have them. */
uint64_t elf_data_inflated_size(const struct elf_file *file);

bool elf_data_has_dwarf(const struct elf_file *file);

/* The file's CRC-32, as .gnu_debuglink stores it. */
uint32_t elf_data_crc(const struct elf_file *file);

/* Stops the pages read so far from counting as our memory. Pointers into them stay good. */
void elf_data_release_pages(const struct elf_file *file);
