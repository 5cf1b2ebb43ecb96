/* Demangles the Itanium C++ ABI's symbols, which MinGW's compilers write, with the demangler that
 * our own system has. */
#pragma once

#include "base/arena.h"

/* The bare name, in `arena`. For a symbol that it cannot read, NULL or the symbol. */
const char *itanium_demangle(struct arena *arena, const char *symbol);
