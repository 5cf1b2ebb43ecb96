#include "process/sparse_space.h"

enum {
    ZONE_BITS = 16,
};

void sparse_space_add(struct sparse_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    if (mapping.end - mapping.start > SPARSE_SPACE_MAX_MAPPING)
        mapping.end = mapping.start + SPARSE_SPACE_MAX_MAPPING;
    for (uint64_t at = mapping.start >> ZONE_BITS; at <= (mapping.end - 1) >> ZONE_BITS; at++) {
        struct address_space *zone = map_get_pointer(&space->zones, at, 0);
        if (!zone) {
            zone = heap_allocate(1, sizeof(*zone));
            map_put_pointer(&space->zones, at, 0, zone);
        }
        address_space_add(zone, mapping);
    }
}

const struct mapping *sparse_space_find(const struct sparse_space *space, uint64_t address)
{
    const struct address_space *zone = map_get_pointer(&space->zones, address >> ZONE_BITS, 0);
    return zone ? address_space_find(zone, address) : NULL;
}

void sparse_space_deinit(struct sparse_space *space)
{
    map_each (entry, &space->zones) {
        address_space_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&space->zones);
}
