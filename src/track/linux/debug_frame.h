/* Loads the .debug_frame of an ELF binary. That may search folders, checksum a debug file and
 * decompress it, so it is not for the thread that drains the engine. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/elf/debug_file.h"

struct debug_frame {
    Dwarf *dwarf;                /* NULL if there is no table, or no memory for it */
    struct elf_file *debug_file; /* NULL if the binary holds the table itself */
};

/* The result borrows `binary`. With a NULL `origin`, it looks for no separate debug file. */
struct debug_frame debug_frame_load(const struct elf_file *binary, const struct elf_origin *origin,
                                    const struct symbol_search *search);

/* Accepts a zeroed one. */
void debug_frame_deinit(struct debug_frame *frame);
