/* Where functions start and end according to .eh_frame, which a stripped binary still has. */
#pragma once

#include "format/elf/elf_file.h"

/* A row of the table in .eh_frame_hdr. Both members count from the table's base. */
struct elf_extent_row {
    int32_t start;
    int32_t entry;
};

/* Set `file`, which it borrows, and zero the rest. It reads nothing until the first search. */
struct elf_extents {
    const struct elf_file *file;
    bool is_loaded;
    uint64_t base;
    struct cursor rows;
    ARRAY(struct elf_extent_row) own_rows; /* for a file that has no table */
};

/* False if no FDE covers the address. */
bool elf_extents_find(struct elf_extents *extents, uint64_t address, uint64_t *start);

/* The same, with the address at which the FDE's code ends. */
bool elf_extents_find_range(struct elf_extents *extents, uint64_t address, uint64_t *start,
                            uint64_t *end);

/* The same, with the address of the FDE's language-specific data area. False if it has none. */
bool elf_extents_find_lsda(struct elf_extents *extents, uint64_t address, uint64_t *start,
                           uint64_t *lsda);

void elf_extents_deinit(struct elf_extents *extents);
