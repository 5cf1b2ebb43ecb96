/* Finds the recent nodes of a recording by their parent and their frame. A zeroed one is empty.
 *
 * A new stack adds a chain of nodes, each the child of the one before. Only the first is hashed.
 * The others lie in an array, where adding or following them seldom misses the CPU's cache. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/map.h"

struct node_cache {
    uint32_t evicted; /* the nodes before those in `chained` */
    /* By number. A node's frame if its parent is the node before it, and otherwise 0. */
    ARRAY(uint32_t) chained;
    struct map heads; /* the other nodes */
};

/* 0 if there is none. */
static inline uint32_t node_cache_find(const struct node_cache *cache, uint32_t parent,
                                       uint32_t frame)
{
    size_t next = (size_t)parent - cache->evicted;
    if (next < cache->chained.count && cache->chained.items[next] == frame)
        return parent + 1;
    return (uint32_t)map_get(&cache->heads, parent, frame);
}

/* Returns the number of the new node. Numbers count up from 1. The frame's must not be 0. */
static inline uint32_t node_cache_add(struct node_cache *cache, uint32_t parent, uint32_t frame)
{
    uint32_t number = cache->evicted + (uint32_t)cache->chained.count + 1;
    bool is_chained = parent + 1 == number;
    array_push(&cache->chained, is_chained ? frame : 0);
    if (!is_chained)
        map_put(&cache->heads, parent, frame, number);
    return number;
}

/* Forgets the nodes, but goes on with their numbers. */
static inline void node_cache_clear(struct node_cache *cache)
{
    cache->evicted += (uint32_t)cache->chained.count;
    cache->chained.count = 0;
    map_deinit(&cache->heads);
}

static inline void node_cache_deinit(struct node_cache *cache)
{
    array_deinit(&cache->chained);
    map_deinit(&cache->heads);
}
