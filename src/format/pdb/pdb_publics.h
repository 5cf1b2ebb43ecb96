/* A PDB's public symbols: the linker's names, without sizes. They are searched where they lie. */
#pragma once

#include "format/pdb/pdb_file.h"

struct pdb_publics {
    const struct pdb_file *file; /* borrowed */
    uint64_t map_offset;
    uint32_t count;
    bool is_damaged; /* the header, or a symbol that was read */
    struct buffer scratch;
};

struct pdb_public {
    uint64_t cv_address;
    const char *name; /* lasts until the next call */
    bool is_function;
};

void pdb_publics_init(struct pdb_publics *publics, const struct pdb_file *file);
void pdb_publics_deinit(struct pdb_publics *publics);

/* They are numbered in the order of their addresses. A damaged one has the address 0. */
struct pdb_public pdb_publics_get(struct pdb_publics *publics, uint32_t index);

/* How many lie at or before the address. */
uint32_t pdb_publics_count_up_to(struct pdb_publics *publics, uint64_t cv_address);
