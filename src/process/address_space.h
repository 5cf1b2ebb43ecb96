/* Ranges of addresses that do not overlap, in a sorted array. A zeroed one is empty. For one that
 * is copied often, see track/mapping_tree.h. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t bias; /* added to an address, it gives the offset in the module */
    void *owner;   /* the caller's record of the module */
};

struct address_space {
    ARRAY(struct mapping) mappings; /* sorted and disjoint */
};

/* Replaces whatever was mapped in the range. */
void address_space_add(struct address_space *space, struct mapping mapping);

/* NULL if nothing is mapped there. The result lasts until the next change. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* The last mapping that ends at or before the address, or NULL. */
const struct mapping *address_space_find_below(const struct address_space *space, uint64_t address);

void address_space_copy(struct address_space *space, const struct address_space *from);
void address_space_deinit(struct address_space *space);
