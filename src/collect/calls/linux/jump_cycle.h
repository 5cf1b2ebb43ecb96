/* Finds the functions that tail calls lead back to. Such a function is entered again with the
 * return address of its first call, so a probe cannot tell who made the later ones. */
#pragma once

#include "format/elf/elf_file.h"

/* Whether direct jumps lead out of the function and, through a few others, back to its start. */
bool jump_cycle_exists(const struct elf_file *file, uint64_t start, uint64_t size);
