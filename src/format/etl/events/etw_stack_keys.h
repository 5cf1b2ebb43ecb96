/* ETW's stack cache. With it, a record names its stack by a key. The kernel logs a key's frames
 * only when it evicts them or the trace ends, and then reuses the key. A zeroed table is empty.
 *
 * Each generation of a key gets a slot, in the order of first use. After one pass over a trace and
 * a rewind, the same calls get the same slots, whose frames are then known in advance.
 *
 * If an eviction's record is lost, two generations share a slot, and the earlier uses get the later
 * stack. Timer samples reveal that, since they carry the address of their leaf frame. */
#pragma once

#include <stdbool.h>

#include "base/intern.h"

struct etw_frames {
    const uint64_t *addresses; /* leaf first */
    size_t count;
};

struct etw_key_slot {
    uint64_t leaf;       /* the address of the last sample that used it, or 0 */
    uint64_t leaf_since; /* ticks; every sample from then on had that address */
    uint32_t stack;
    bool had_other_leaf;
};

struct etw_keys {
    struct map open; /* (key, whether of a kernel half) -> slot */
    ARRAY(struct etw_key_slot) slots;
    size_t slots_given;
    struct intern_table stacks;
    bool lacks_evictions;
};

/* Slots count from 1. */
size_t etw_keys_use(struct etw_keys *keys, uint64_t key, bool is_kernel);
void etw_keys_define(struct etw_keys *keys, uint64_t key, bool is_kernel, struct etw_frames frames,
                     bool is_evicted);

/* None if the key has not been defined. The table owns them. */
struct etw_frames etw_keys_frames(const struct etw_keys *keys, size_t slot);

/* In the first pass: a sample at that address has the slot as its innermost half. */
void etw_keys_add_leaf(struct etw_keys *keys, size_t slot, uint64_t address, uint64_t ticks);

/* Whether the slot is defined, and its frames are those that the key stood for at that time. */
bool etw_keys_is_current(const struct etw_keys *keys, size_t slot, uint64_t ticks);

/* `has_losses` says that records are known to be missing. */
void etw_keys_rewind(struct etw_keys *keys, bool has_losses);
void etw_keys_deinit(struct etw_keys *keys);
