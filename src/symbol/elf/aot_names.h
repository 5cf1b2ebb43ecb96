/* Names the .NET methods in an ELF file that NativeAOT compiled. */
#pragma once

#include "format/clr/aot_methods.h"
#include "format/elf/elf_extents.h"

/* Returns what to log about the file, or NULL if it is not NativeAOT's. It borrows the file. */
const char *elf_aot_load(struct aot_methods *methods, const struct elf_file *file);

/* The name, in `arena`, of the method that holds the address, or NULL. */
const char *elf_aot_find(const struct aot_methods *methods, struct elf_extents *extents,
                         uint64_t address, struct arena *arena, uint64_t *start);
