/* Adds up samples by key, as they stream past. Memory follows the number of distinct keys. */
#pragma once

#include "analysis/cost.h"
#include "base/array.h"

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

uint32_t group_by_hash(const struct sample_group *key);

/* Adds the cost to the group with the same key, which is appended if it is new. Returns its
 * position. */
uint32_t group_by_add(struct group_by *index, sample_groups *groups,
                      const struct sample_group *sample, uint32_t hash);

void group_by_deinit(struct group_by *index);

static inline size_t group_by_first_slot(const struct group_by *index, uint32_t hash)
{
    return hash >> (32 - index->bits);
}

/* Millions of groups outgrow the processor's caches. Calling the first of these for a batch of
 * samples, then the second, and then group_by_add lets the cache misses of the batch overlap. */
static inline void group_by_prefetch_slot(const struct group_by *index, uint32_t hash)
{
    if (index->slots)
        __builtin_prefetch(&index->slots[group_by_first_slot(index, hash)]);
}

static inline void group_by_prefetch_group(const struct group_by *index,
                                           const sample_groups *groups, uint32_t hash)
{
    if (!index->slots)
        return;
    /* The load factor is at most a half, so the slot is nearly always one of the first two. */
    size_t at = group_by_first_slot(index, hash);
    uint64_t slot = index->slots[at + (index->slots[at] >> 32 != hash)];
    if (slot)
        __builtin_prefetch(&groups->items[(uint32_t)slot - 1]);
}
