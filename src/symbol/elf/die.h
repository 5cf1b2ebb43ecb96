/* Reads and walks DWARF's debugging information entries, without trusting them. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

enum {
    DIE_MAX_DEPTH = 256
};

/* These give NULL or 0 if the entry itself has no such attribute. */
const char *die_string(Dwarf_Die *die, unsigned name);
uint64_t die_number(Dwarf_Die *die, unsigned name);

/* Whether the linker kept the code that starts here. It moves what it drops to 0, 1 or -1. */
static inline bool die_is_live_range(uint64_t start, uint64_t end)
{
    return start > 1 && start < end;
}

static inline bool die_has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

static inline bool die_is_call_site(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

/* The function that a call site calls. False if the call is indirect. */
bool die_call_origin(Dwarf_Die *site, Dwarf_Die *origin);

static inline bool die_is_assembly(Dwarf_Die *unit)
{
    return die_number(unit, DW_AT_language) == DW_LANG_Mips_Assembler;
}

/* Visits, in the order of the file, the entries of a unit that may be or may hold a function.
 * Set `path[0]` to the unit's entry or a function's, and zero the rest. */
struct die_walk {
    Dwarf_Die path[DIE_MAX_DEPTH];
    size_t depth; /* of the entry last given, where the unit's children are at 1 */
    bool visits_call_sites;
};

/* NULL at the end. */
Dwarf_Die *die_walk_next(struct die_walk *walk);
