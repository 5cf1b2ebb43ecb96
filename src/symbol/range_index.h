/* Finds which of many ranges holds an address. Where they overlap, the greatest value wins.
 * A zeroed index is empty. Add the ranges, finish it once, and then search it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct range {
    uint64_t start; /* first, for array_count_up_to */
    uint64_t end;
    uint32_t value;
};

struct range_index {
    ARRAY(struct range) ranges;
};

/* False if the index is full, which only a crafted input causes. */
bool range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
void range_index_finish(struct range_index *index);
bool range_index_find(const struct range_index *index, uint64_t address, uint32_t *value);
void range_index_deinit(struct range_index *index);
