/* The functions among one module's symbols. It borrows the bytes. */
#pragma once

#include "base/cursor.h"
#include "format/pdb/pdb_extents.h"

struct pdb_functions {
    struct cursor symbols;
    struct pdb_extents extents; /* to offsets of records */
};

struct pdb_function {
    const char *name;
    uint64_t start;     /* the address of its entry */
    uint64_t part;      /* and of the part that was found, if that was split off */
    struct cursor body; /* the records inside that part */
};

/* Adds the code of every record, unsorted, with the record's offset as its value. */
void pdb_functions_list(struct cursor symbols, struct pdb_extents *extents);

/* Of such a record, or NULL. It lies in the record's bytes. */
const char *pdb_functions_name(struct cursor record);

void pdb_functions_init(struct pdb_functions *functions, struct cursor symbols);
void pdb_functions_deinit(struct pdb_functions *functions);

/* Of functions that the linker folded into one, it gives the module's first. */
bool pdb_functions_find(const struct pdb_functions *functions, uint64_t cv_address,
                        struct pdb_function *function);
