#include "unwind/rule_cache.h"

#include <string.h>

#include "base/heap.h"

enum {
    MIN_SLOTS = 16,
};

static void put(struct rule_slots *slots, uint64_t offset, const struct rule *rule)
{
    const struct rule *known;
    struct rule_slot *slot = rule_slots_find(slots, offset, &known);
    if (known)
        return;
    slot->offset = offset;
    atomic_store_explicit(&slot->rule, rule, memory_order_release);
}

static struct rule_slots *grow(struct rule_slots *old)
{
    size_t count = old ? 2 * (old->mask + 1) : MIN_SLOTS;
    struct rule_slots *slots = heap_allocate(1, sizeof(*slots) + count * sizeof(*slots->items));
    slots->mask = count - 1;
    slots->outgrown = old;
    for (size_t index = 0; old && index <= old->mask; index++) {
        if (old->items[index].rule)
            put(slots, old->items[index].offset, old->items[index].rule);
    }
    return slots;
}

void rule_cache_add(struct rule_cache *cache, uint64_t offset, const struct rule *rule)
{
    struct rule_slots *slots = cache->slots;
    if (!slots || cache->count * 4 >= slots->mask * 3)
        cache->slots = slots = grow(slots);
    put(slots, offset, rule);
    cache->count++;
}

void rule_cache_deinit(struct rule_cache *cache)
{
    for (struct rule_slots *slots = cache->slots, *next; slots; slots = next) {
        next = slots->outgrown;
        free(slots);
    }
    memset(cache, 0, sizeof(*cache));
}
