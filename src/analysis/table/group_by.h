/* Adds up samples by key, as they stream past. Memory follows the number of distinct keys. */
#pragma once

#include "analysis/cost.h"
#include "base/array.h"
#include "base/map.h"

/* The samples of one metric that share a key, which is every member after the cost. */
struct sample_group {
    struct cost cost;
    uint32_t thread;
    uint32_t stack;
    uint32_t attributes; /* for sample_table_attributes; 0 for none */
    uint16_t flags;      /* their meaning depends on the metric */
    uint8_t end;         /* an enum stack_end */
    uint8_t bin;         /* of time; 0 except in struct time_bins */
};

typedef ARRAY(struct sample_group) sample_groups;

/* The hash index over one array of groups, which stay in the order of their first samples. A zeroed
 * one goes with an empty array. The array is the caller's, and may outlive the index. */
struct group_by {
    uint64_t *slots; /* a key's hash in the high half, and its position plus one in the low half */
    unsigned bits;   /* the logarithm of their number */
};

/* Adds the cost to the group with the same key, which is appended if it is new. `hash` is from
 * group_by_hash. Returns the group's position. */
uint32_t group_by_add(struct group_by *index, sample_groups *groups,
                      const struct sample_group *sample, uint32_t hash);

void group_by_deinit(struct group_by *index);

static inline uint32_t group_by_hash(const struct sample_group *key)
{
    uint64_t place = (uint64_t)key->thread << 32 | key->stack;
    uint64_t rest =
        (uint64_t)key->attributes << 32 | (uint32_t)key->flags << 16 | key->end << 8 | key->bin;
    /* The seed is an address that the loader randomises, so that no file can be made to collide. */
    return (uint32_t)(map_mix(map_mix(place ^ (uintptr_t)group_by_add) ^ rest) >> 32);
}

enum {
    GROUP_BY_CACHED_BITS =
        10, /* up to this size, the slots and the groups fit in the first cache */
};

static inline size_t group_by_first_slot(const struct group_by *index, uint32_t hash)
{
    return hash >> (32 - index->bits);
}

/* Many groups outgrow the processor's caches. Call the first of these for a sample, a little later
 * the second, and later again group_by_add. GCC drops the call of a function that only prefetches,
 * unless it is inlined. */
__attribute__((always_inline)) static inline void
group_by_prefetch_slot(const struct group_by *index, uint32_t hash)
{
    if (index->bits > GROUP_BY_CACHED_BITS)
        __builtin_prefetch(&index->slots[group_by_first_slot(index, hash)]);
}

__attribute__((always_inline)) static inline void
group_by_prefetch_group(const struct group_by *index, const sample_groups *groups, uint32_t hash)
{
    if (index->bits <= GROUP_BY_CACHED_BITS)
        return;
    /* The load factor is at most a half, so the slot is nearly always one of the first two. */
    size_t at = group_by_first_slot(index, hash);
    uint64_t slot = index->slots[at + (index->slots[at] >> 32 != hash)];
    if (!slot)
        return;
    /* A group may straddle two cache lines. */
    __builtin_prefetch(&groups->items[(uint32_t)slot - 1].cost);
    __builtin_prefetch(&groups->items[(uint32_t)slot - 1].thread);
}
