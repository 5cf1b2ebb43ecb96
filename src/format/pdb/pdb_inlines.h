/* Finds the calls that were inlined at one address in a function. */
#pragma once

#include "format/pdb/pdb_functions.h"
#include "format/pdb/pdb_lines.h"

struct pdb_inline {
    uint32_t id;          /* of the function that was called, in the stream of ids */
    struct pdb_line line; /* inside that function */
};

/* Each call gives the next one inward, and uses up some of the function's body. */
bool pdb_inlines_next(struct pdb_function *function, const struct pdb_lines *lines,
                      uint64_t cv_address, struct pdb_inline *call);
