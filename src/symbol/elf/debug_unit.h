/* One compilation unit's functions, inlined calls and lines, indexed by address. */
#pragma once

#include "symbol/elf/die_names.h"
#include "symbol/elf/line_table.h"
#include "symbol/elf/split_dwarf.h"

/* The functions, inlined calls and call sites of a unit, or of one function. */
struct debug_scopes {
    ARRAY(struct debug_scope) list;
    struct range_index innermost;
    ARRAY(struct debug_call_site) call_sites; /* by return address */
    bool has_functions_without_code;
};

struct debug_unit {
    struct split_unit *split; /* NULL if the unit is whole */
    Dwarf_Die top;            /* of the split part, if there is one */
    Dwarf_Off offset;         /* of the unit's entry, or of its skeleton's */
    struct debug_scopes scopes;
    struct line_table lines;
};

/* Reads the unit through once. It borrows the view, and takes over `split`, which may be NULL. */
NEVER_NULL struct debug_unit *debug_unit_create(const struct debug_view *view, Dwarf_Die *die,
                                                struct split_unit *split);

/* As debug_info_find. */
uint32_t debug_unit_find(const struct debug_unit *unit, uint64_t address, struct die_names *names,
                         struct arena *arena, struct location *locations, uint64_t *start);

/* As debug_info_find_callee and debug_info_find_within. */
const char *debug_unit_find_callee(const struct debug_unit *unit, uint64_t address,
                                   struct die_names *names, struct arena *arena);
uint32_t debug_unit_find_within(const struct debug_unit *unit, Dwarf_Die *function,
                                uint64_t address, struct die_names *names, struct arena *arena,
                                struct location *locations, const char **callee);

bool debug_unit_has_function_at(const struct debug_unit *unit, uint64_t address);

void debug_unit_destroy(struct debug_unit *unit);
