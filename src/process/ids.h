/* Lists of process or thread ids. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/map.h"

typedef ARRAY(uint32_t) id_list;

/* The ids, as the keys of a map that the caller frees. */
static inline struct map id_set_of(const id_list *ids)
{
    struct map set = {0};
    array_each (id, ids)
        map_put(&set, *id, 0, true);
    return set;
}
