/* Finds a node's child by its key, in a tree whose nodes are numbered as they are added.
 *
 * Paths are added a run of nodes at a time, so most nodes directly follow their parent. Only the
 * others take room in the map, which thus grows with the paths and not with their length. */
#pragma once

#include <stdbool.h>

#include "base/map.h"

/* The child's number. If that is `count`, the number of nodes with the root, it is new, and the
 * caller must add it. `is_next` says whether the node after `parent` is that child. */
static inline uint32_t tree_index_child(struct map *branches, size_t count, uint32_t parent,
                                        uint64_t key, bool is_next)
{
    if (is_next || parent + 1 == count)
        return parent + 1;
    uint64_t child = map_get(branches, parent, key);
    if (!child)
        map_put(branches, parent, key, count);
    return (uint32_t)(child ?: count);
}
