/* An arena allocator, for objects that are all freed at once. A zeroed arena is empty; its
 * allocations never move. */
#pragma once

#include <stddef.h>

#include "base/heap.h"

struct arena {
    struct arena_block *newest;
    size_t used; /* bytes of the newest block */
};

/* Zeroed, and aligned for pointers and 64-bit integers. */
NEVER_NULL void *arena_allocate(struct arena *arena, size_t size);

/* A copy of the bytes with a NUL after it. */
NEVER_NULL void *arena_copy(struct arena *arena, const void *bytes, size_t size);

void arena_deinit(struct arena *arena);
