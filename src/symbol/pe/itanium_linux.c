#include "symbol/pe/itanium.h"

#include "symbol/elf/demangle.h"

const char *itanium_demangle(struct arena *arena, const char *symbol)
{
    return demangle(arena, symbol);
}
