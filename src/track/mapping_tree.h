/* An address space that can be copied in constant time: for a fork, and for the snapshot of each
 * sample. Copies share their nodes, and a change copies only the path to what it changes, so it
 * takes logarithmic time and no other copy sees it. A zeroed tree is empty.
 *
 * One thread copies, changes and releases trees. Any thread may read a copy meanwhile. */
#pragma once

#include <stdbool.h>

#include "process/address_space.h"

struct mapping_tree {
    struct mapping_node *root;
};

/* Replaces whatever was mapped in the range. */
void mapping_tree_add(struct mapping_tree *tree, struct mapping mapping);
void mapping_tree_remove(struct mapping_tree *tree, uint64_t start, uint64_t end);

/* These give NULL if there is none. A result lasts until this copy changes. */

const struct mapping *mapping_tree_find(struct mapping_tree tree, uint64_t address);

/* The last mapping that ends at or before the address. */
const struct mapping *mapping_tree_find_below(struct mapping_tree tree, uint64_t address);

/* The first mapping that ends after the address. */
const struct mapping *mapping_tree_find_from(struct mapping_tree tree, uint64_t address);

size_t mapping_tree_count(struct mapping_tree tree);

MUST_CHECK struct mapping_tree mapping_tree_copy(struct mapping_tree tree);

/* Leaves it empty and usable. */
void mapping_tree_release(struct mapping_tree *tree);
