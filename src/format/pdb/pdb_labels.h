/* The code among one module's symbols that has no function record: an assembler's labels, and the
 * linker's trampolines. It borrows the bytes. */
#pragma once

#include "base/cursor.h"
#include "format/pdb/pdb_extents.h"

struct pdb_label {
    uint64_t cv_address;
    const char *name;
};

struct pdb_labels {
    struct cursor symbols;
    struct pdb_extents labels; /* each reaches to the next; both lead to offsets of records */
    struct pdb_extents trampolines;
};

/* It leaves out the labels that are local to a function, such as L$loop and hash.next. */
void pdb_labels_init(struct pdb_labels *labels, struct cursor symbols);
void pdb_labels_deinit(struct pdb_labels *labels);

/* The nearest at or before the address, in its section. Its own address is 0 if there is none. */
struct pdb_label pdb_labels_find(const struct pdb_labels *labels, uint64_t cv_address);

bool pdb_labels_find_trampoline(const struct pdb_labels *labels, uint64_t cv_address,
                                uint64_t *start, uint64_t *target);
