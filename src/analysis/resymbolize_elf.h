/* The names of a recording's ELF modules. Each OS implements it in one file, since only the build
 * for Linux reads ELF. */
#pragma once

#include "symbol/provider.h"
#include "symbol/search.h"

struct resymbolize_elf;

/* Borrows the search. */
struct resymbolize_elf *resymbolize_elf_create(const struct symbol_search *search);
void resymbolize_elf_destroy(struct resymbolize_elf *elf);

/* NULL if no file matches. Destroy the result before the next call. */
struct symbol_provider *resymbolize_elf_open(struct resymbolize_elf *elf,
                                             const struct module *module);
