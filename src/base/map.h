/* A hash table from a pair of integers to a number or a pointer. A zeroed map is empty.
 *
 * Zero and NULL mean "absent" and cannot be stored. The map does not own what its values point to.
 * The hash is seeded anew in each run, so that no input can force collisions; the order of
 * iteration changes with it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t first;
    uint64_t second;
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

/* A multiplicative hash. The constant is 2^64 divided by the golden ratio. */
static inline uint64_t map_mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15ULL;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t map_get(const struct map *map, uint64_t first, uint64_t second);
void *map_get_pointer(const struct map *map, uint64_t first, uint64_t second);
void map_put(struct map *map, uint64_t first, uint64_t second, uint64_t value);
void map_put_pointer(struct map *map, uint64_t first, uint64_t second, void *pointer);
void map_remove(struct map *map, uint64_t first, uint64_t second);

/* Leaves the map empty and usable. */
void map_deinit(struct map *map);

/* The first entry after `entry`, or the very first for NULL. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

/* The body must not add or remove keys. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared here. */
#define map_each(entry, map) \
    for (__auto_type entry = map_next(map, NULL); entry; (entry) = map_next(map, entry))
/* NOLINTEND(bugprone-macro-parentheses) */
