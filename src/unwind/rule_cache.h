/* The rules that have been worked out for a module's offsets. One thread adds to it, while any
 * other may look up. A zeroed cache is empty. */
#pragma once

#include <stdatomic.h>

#include "arch/rule.h"
#include "base/map.h"

struct rule_slot {
    uint64_t offset;
    const struct rule *_Atomic rule; /* NULL while the slot is free; it is written last */
};

struct rule_slots {
    size_t mask;
    struct rule_slots *outgrown; /* kept, since a reader may still be in it */
    struct rule_slot items[];
};

struct rule_cache {
    struct rule_slots *_Atomic slots;
    size_t count;
};

/* The offset's slot, or the free one where it would go. The table's randomised address is the seed.
 */
static inline struct rule_slot *rule_slots_find(struct rule_slots *slots, uint64_t offset,
                                                const struct rule **rule)
{
    for (size_t index = map_mix(offset ^ (uintptr_t)slots);; index++) {
        struct rule_slot *slot = &slots->items[index & slots->mask];
        *rule = atomic_load_explicit(&slot->rule, memory_order_acquire);
        if (!*rule || slot->offset == offset)
            return slot;
    }
}

/* NULL if there is none yet. */
static inline const struct rule *rule_cache_get(const struct rule_cache *cache, uint64_t offset)
{
    struct rule_slots *slots = atomic_load_explicit(&cache->slots, memory_order_acquire);
    const struct rule *rule = NULL;
    if (slots)
        rule_slots_find(slots, offset, &rule);
    return rule;
}

/* For an offset that has no rule yet. It borrows the rule. */
void rule_cache_add(struct rule_cache *cache, uint64_t offset, const struct rule *rule);

void rule_cache_deinit(struct rule_cache *cache);
