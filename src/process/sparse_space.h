/* An address space for very many small mappings, such as a JIT's methods. Unlike a plain one, it
 * adds them in constant time in any order. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "process/address_space.h"

enum {
    SPARSE_SPACE_MAX_MAPPING = 16 << 20,
};

struct sparse_space {
    struct map zones; /* each holds the mappings that reach into it */
};

/* Replaces whatever was mapped in the range. What lies past the largest size is left out. */
void sparse_space_add(struct sparse_space *space, struct mapping mapping);

/* NULL if nothing is mapped there. The result lasts until the next change. */
const struct mapping *sparse_space_find(const struct sparse_space *space, uint64_t address);

/* Leaves it empty and usable. */
void sparse_space_deinit(struct sparse_space *space);
