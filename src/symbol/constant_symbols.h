/* Providers that give the same answer for every offset of a module. */
#pragma once

#include "symbol/provider.h"

/* Every offset is in a function of this name, which it borrows. */
struct symbol_provider *constant_symbols_create_named(const char *function);

/* No offset has a name, for this cause. */
struct symbol_provider *constant_symbols_create_unnamed(enum unnamed_cause cause);
