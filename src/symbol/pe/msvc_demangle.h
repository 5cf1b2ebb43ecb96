/* Reads the decorated C++ symbols of MSVC and clang-cl. */
#pragma once

#include "base/arena.h"

/* The qualified name as MSVC spells it in a PDB's records, in `arena`. NULL if the symbol cannot be
 * read, or stands for an absurd amount of text. */
const char *msvc_demangle(struct arena *arena, const char *symbol);
