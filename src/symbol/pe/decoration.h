/* Turns the symbols of Windows code into the names that functions have in the source. Each result
 * is in `arena`. A name that cannot be read stays as it is, and a very long one is cut short. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* For a linker's symbol. `has_underscore` says that C names begin with one, as they do on x86. */
NEVER_NULL const char *decoration_remove(struct arena *arena, const char *symbol,
                                         bool has_underscore);

/* For the name in a PDB's record of a function, which is seldom decorated. */
NEVER_NULL const char *decoration_demangle(struct arena *arena, const char *name);

/* Whether NGen wrote the symbol, for a .NET method. */
bool decoration_is_managed(const char *symbol);
