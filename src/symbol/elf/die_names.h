/* The qualified names of the functions in DWARF. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "symbol/elf/die.h"

/* Remembers what encloses what, which DWARF records only by position. Zeroed, it is empty. */
struct die_names {
    struct map units;
};

/* The bare name of a function or an inlined call, in `arena`, or NULL. */
const char *die_names_get(struct die_names *names, Dwarf_Die *function, struct arena *arena);

/* A function's mangled name if it has one, and otherwise its own unqualified name, or NULL. */
const char *die_names_symbol(const Dwarf_Die *function);

void die_names_deinit(struct die_names *names);
