/* Ranges of CodeView addresses, each with a number. A zeroed list is empty. Push the ranges, sort
 * the list once, and then search it. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct pdb_extent {
    uint64_t start;
    uint32_t size;
    uint32_t value : 31;
    uint32_t is_comdat : 1; /* of a section contribution */
};

struct pdb_extents {
    ARRAY(struct pdb_extent) runs;
};

/* Of the runs that start together, as folded functions do, only that of the least value stays. */
void pdb_extents_sort(struct pdb_extents *extents);

/* NULL if no run holds the address. */
const struct pdb_extent *pdb_extents_find(const struct pdb_extents *extents, uint64_t cv_address);
