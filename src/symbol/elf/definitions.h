/* Finds the entry that defines a function in DWARF, by the function's symbol or its address. A
 * symbol that is only an alias has none. */
#pragma once

#include "base/intern.h"
#include "symbol/elf/die_names.h"
#include "symbol/elf/split_dwarf.h"

struct definition {
    void *position;
    Dwarf_CU *entries;
    const struct split_unit *split; /* NULL if its unit is whole */
    Dwarf_Off unit;                 /* the offset of that unit, or of its skeleton */
    uint32_t next;                  /* the number of an earlier one of the same name, or 0 */
};

/* A zeroed index is empty. It borrows the units. */
struct definitions {
    struct intern_table names;
    ARRAY(uint32_t) latest;       /* by the number of a name, less one */
    ARRAY(struct definition) all; /* numbered from 1 */
    struct map by_start;          /* (the start of a range, a count from 0) -> number */
    struct map added;
    bool keeps_starts; /* set it before the first unit is added, for definitions_at */
};

static inline Dwarf_Die definition_die(const struct definition *definition)
{
    return (Dwarf_Die){.addr = definition->position, .cu = definition->entries};
}

/* Reads the unit through, unless it has been added before. */
void definitions_add_unit(struct definitions *index, const Dwarf_Die *top,
                          const struct split_unit *split, Dwarf_Off unit);

/* The definition whose code holds the address, or else one that was left without code, or NULL.
 * `name` is the demangled symbol. The result lasts until the next unit is added. */
const struct definition *definitions_find(struct definitions *index, struct die_names *names,
                                          const char *symbol, const char *name, uint64_t address);

/* Each definition with a range of code that starts at the address in turn, and then NULL. */
const struct definition *definitions_at(const struct definitions *index, uint64_t start,
                                        size_t position);

void definitions_deinit(struct definitions *index);
