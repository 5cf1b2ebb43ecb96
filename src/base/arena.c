#include "base/arena.h"

#include <stdint.h>
#include <string.h>

enum {
    FIRST_BLOCK_SIZE = 1024,
    MAX_BLOCK_SIZE = 256 * 1024,
};

struct arena_block {
    struct arena_block *older;
    size_t size;
    uint8_t bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    struct arena_block *block = arena->newest;
    if (!block || size > block->size - arena->used) {
        size_t usual = block ? MIN(block->size * 2, MAX_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
        size_t block_size = MAX(size, usual);
        block = heap_allocate(1, sizeof(*block) + block_size);
        block->older = arena->newest;
        block->size = block_size;
        *arena = (struct arena){.newest = block};
    }
    arena->used += size;
    return block->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
    arena->used = 0;
}
