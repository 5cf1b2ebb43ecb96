#include "analysis/table/group_by.h"

#include <string.h>

enum {
    FIRST_BITS = 4,
    KEY_OFFSET = offsetof(struct sample_group, thread),
    KEY_SIZE = sizeof(struct sample_group) - KEY_OFFSET,
};

_Static_assert(KEY_SIZE == 2 * sizeof(uint64_t),
               "a key is compared as bytes, so it has no padding");

static const uint8_t *key_of(const struct sample_group *group)
{
    return (const uint8_t *)group + KEY_OFFSET;
}

static size_t next_slot(const struct group_by *index, size_t at)
{
    return (at + 1) & (((size_t)1 << index->bits) - 1);
}

/* A slot holds its key's hash, so this reads no group. */
static void grow(struct group_by *index)
{
    AUTO_FREE uint64_t *old = index->slots;
    size_t old_count = old ? (size_t)1 << index->bits : 0;
    index->bits = old ? index->bits + 1 : FIRST_BITS;
    /* One more stays empty, for group_by_prefetch_group to read. */
    index->slots = heap_allocate(((size_t)1 << index->bits) + 1, sizeof(*index->slots));
    for (size_t from = 0; from < old_count; from++) {
        if (!old[from])
            continue;
        size_t at = group_by_first_slot(index, (uint32_t)(old[from] >> 32));
        while (index->slots[at])
            at = next_slot(index, at);
        index->slots[at] = old[from];
    }
}

uint32_t group_by_add(struct group_by *index, sample_groups *groups,
                      const struct sample_group *sample, uint32_t hash)
{
    if (!index->slots || groups->count * 2 >= (size_t)1 << index->bits)
        grow(index);
    size_t at = group_by_first_slot(index, hash);
    for (uint64_t slot; (slot = index->slots[at]); at = next_slot(index, at)) {
        struct sample_group *group = &groups->items[(uint32_t)slot - 1];
        if (slot >> 32 == hash && memcmp(key_of(group), key_of(sample), KEY_SIZE) == 0) {
            cost_add(&group->cost, sample->cost);
            return (uint32_t)slot - 1;
        }
    }
    array_push(groups, *sample);
    index->slots[at] = (uint64_t)hash << 32 | groups->count;
    return (uint32_t)groups->count - 1;
}

void group_by_deinit(struct group_by *index)
{
    free(index->slots);
    *index = (struct group_by){0};
}
