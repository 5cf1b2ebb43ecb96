/* The code that linkers generate: entries of ELF's procedure linkage table (PLT), and the thunks of
 * MSVC's incremental link table. */
#pragma once

#include "base/cursor.h"

/* How a PLT entry names its slot in the global offset table. */
enum plt_slot_kind {
    PLT_SLOT_UNKNOWN,
    PLT_SLOT_AT_ADDRESS,
    PLT_SLOT_AT_GOT_OFFSET,
    PLT_SLOT_OF_RELOCATION, /* by an offset into the PLT's relocations */
};

struct plt_slot {
    enum plt_slot_kind kind;
    uint64_t value;
};

/* For the entry whose bytes these are, and that lies at the address. */
struct plt_slot plt_entry_slot(struct cursor entry, uint64_t address, uint8_t word_size);

/* Of each entry in a section. The section's header does not reliably say. */
uint64_t plt_entry_size(struct cursor section);

uint32_t thunk_size(void);

/* How many thunks follow the empty entry with which the section begins, if it has a table. */
uint32_t thunk_table_count(struct cursor section);

/* Where the thunk whose bytes these are, and that lies at the address, jumps to. */
uint32_t thunk_target(struct cursor thunk, uint32_t address);
