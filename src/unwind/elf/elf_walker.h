/* The frame walker for the native code of one ELF binary. It works out each address's rule once. */
#pragma once

#include <elfutils/libdw.h>

#include "format/elf/elf_file.h"
#include "unwind/unwind.h"

/* Supplies the binary's .debug_frame, which may be compressed or lie in a separate debug file. */
struct debug_frame_source {
    /* Gives the table, or NULL if there is none. It must do no I/O, and returns false if the table
     * is yet to be loaded. The walk then ends there, and is to be repeated once it has been. */
    bool (*get)(struct debug_frame_source *source, Dwarf_CFI **table);
};

/* Borrows both for its whole life. */
struct frame_walker *elf_walker_create(struct elf_file *file,
                                       struct debug_frame_source *debug_frame);
