/* Finds the units that -gsplit-dwarf left in .dwo files, or that dwp packed into a .dwp file. */
#pragma once

#include "symbol/elf/debug_file.h"
#include "symbol/elf/debug_view.h"

/* Set the first three members, which it borrows, and zero the rest. */
struct split_dwarf {
    const struct debug_view *skeletons;
    const struct elf_origin *origin;
    const struct symbol_search *search;
    struct elf_file *package;
    bool has_warned;
};

struct split_unit {
    struct elf_file *own_file; /* NULL if the unit is in the package */
    struct debug_view view;
    Dwarf_Die die;
    uint64_t base_address; /* what its range lists count from */
};

/* The rest of a skeleton unit, or NULL if it is no skeleton or the rest is missing. The caller
 * closes it before split_dwarf_deinit. */
struct split_unit *split_dwarf_open_unit(struct split_dwarf *split, Dwarf_Die *skeleton);

/* dwarf_ranges for an entry in the unit, which libdw cannot do without the skeleton. For a unit
 * that is whole, pass NULL. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t offset,
                            uint64_t *base, uint64_t *start, uint64_t *end);

/* A .dwo file is rewritten by each build, and must not be read after that. Accepts NULL. */
static inline bool split_unit_is_intact(const struct split_unit *unit)
{
    return !unit || !unit->own_file || elf_file_is_intact(unit->own_file);
}

/* Accepts NULL. */
void split_unit_close(struct split_unit *unit);

void split_dwarf_deinit(struct split_dwarf *split);
