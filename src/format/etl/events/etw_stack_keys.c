#include "format/etl/events/etw_stack_keys.h"

enum {
    /* In intact traces too, a few stacks do not start at their sample's address. */
    SLOTS_PER_TOLERATED_FAULT = 100,
};

size_t etw_keys_use(struct etw_keys *keys, uint64_t key, bool is_kernel)
{
    size_t slot = map_get(&keys->open, key, is_kernel);
    if (slot)
        return slot;
    slot = ++keys->slots_given;
    if (slot > keys->slots.count)
        array_push(&keys->slots, (struct etw_key_slot){0});
    map_put(&keys->open, key, is_kernel, slot);
    return slot;
}

void etw_keys_define(struct etw_keys *keys, uint64_t key, bool is_kernel, struct etw_frames frames,
                     bool is_evicted)
{
    size_t slot = map_get(&keys->open, key, is_kernel);
    if (slot && !keys->slots.items[slot - 1].stack)
        keys->slots.items[slot - 1].stack =
            intern_bytes(&keys->stacks, frames.addresses, frames.count * sizeof(uint64_t));
    if (is_evicted)
        map_remove(&keys->open, key, is_kernel);
}

struct etw_frames etw_keys_frames(const struct etw_keys *keys, size_t slot)
{
    uint32_t number = keys->slots.items[slot - 1].stack;
    if (!number)
        return (struct etw_frames){0};
    const struct interned *stack = &keys->stacks.entries.items[number - 1];
    return (struct etw_frames){(const uint64_t *)stack->bytes, stack->size / sizeof(uint64_t)};
}

void etw_keys_add_leaf(struct etw_keys *keys, size_t slot, uint64_t address, uint64_t ticks)
{
    struct etw_key_slot *entry = &keys->slots.items[slot - 1];
    if (entry->leaf == address)
        return;
    entry->had_other_leaf = entry->leaf != 0;
    entry->leaf = address;
    entry->leaf_since = ticks;
}

static bool fits_leaf(const struct etw_keys *keys, size_t slot)
{
    uint64_t leaf = keys->slots.items[slot - 1].leaf;
    struct etw_frames frames = etw_keys_frames(keys, slot);
    return frames.count && (!leaf || frames.addresses[0] == leaf);
}

bool etw_keys_is_current(const struct etw_keys *keys, size_t slot, uint64_t ticks)
{
    const struct etw_key_slot *entry = &keys->slots.items[slot - 1];
    bool is_confirmed = entry->leaf && ticks >= entry->leaf_since;
    return fits_leaf(keys, slot) &&
           (is_confirmed || !(keys->lacks_evictions || entry->had_other_leaf));
}

void etw_keys_rewind(struct etw_keys *keys, bool has_losses)
{
    size_t checked = 0;
    size_t faulty = 0;
    for (size_t slot = 1; slot <= keys->slots.count; slot++) {
        const struct etw_key_slot *entry = &keys->slots.items[slot - 1];
        checked += entry->leaf || !entry->stack;
        faulty += entry->had_other_leaf || !fits_leaf(keys, slot);
    }
    keys->lacks_evictions = has_losses || faulty > checked / SLOTS_PER_TOLERATED_FAULT;
    map_deinit(&keys->open);
    keys->slots_given = 0;
}

void etw_keys_deinit(struct etw_keys *keys)
{
    map_deinit(&keys->open);
    array_deinit(&keys->slots);
    intern_deinit(&keys->stacks);
}
