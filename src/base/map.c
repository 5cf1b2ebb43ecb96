/* Open addressing with linear probing. Removal shifts entries back, so there are no tombstones. */
#include "base/map.h"

#include "base/heap.h"

static size_t ideal_slot(const struct map *map, uint64_t first, uint64_t second)
{
    /* The table's randomised address is the seed. */
    return map_mix(map_mix(first ^ (uintptr_t)map->entries) ^ second) & (map->capacity - 1);
}

/* The key's entry, or the empty one where it would go. */
static struct map_entry *find(const struct map *map, uint64_t first, uint64_t second)
{
    for (size_t index = ideal_slot(map, first, second);;
         index = (index + 1) & (map->capacity - 1)) {
        struct map_entry *entry = &map->entries[index];
        if (!entry->value || (entry->first == first && entry->second == second))
            return entry;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = heap_allocate(map->capacity, sizeof(*map->entries));
    map_each (entry, &old)
        *find(map, entry->first, entry->second) = *entry;
    free(old.entries);
}

uint64_t map_get(const struct map *map, uint64_t first, uint64_t second)
{
    return map->count ? find(map, first, second)->value : 0;
}

void *map_get_pointer(const struct map *map, uint64_t first, uint64_t second)
{
    return map->count ? find(map, first, second)->pointer : NULL;
}

void map_put(struct map *map, uint64_t first, uint64_t second, uint64_t value)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    struct map_entry *entry = find(map, first, second);
    map->count += !entry->value;
    *entry = (struct map_entry){.first = first, .second = second, .value = value};
}

void map_put_pointer(struct map *map, uint64_t first, uint64_t second, void *pointer)
{
    map_put(map, first, second, (uintptr_t)pointer);
}

void map_remove(struct map *map, uint64_t first, uint64_t second)
{
    if (!map_get(map, first, second))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(find(map, first, second) - map->entries);
    /* Pull back each later entry of the run that a search would no longer reach. */
    for (size_t index = (hole + 1) & mask; map->entries[index].value; index = (index + 1) & mask) {
        size_t ideal = ideal_slot(map, map->entries[index].first, map->entries[index].second);
        if (((index - ideal) & mask) >= ((index - hole) & mask)) {
            map->entries[hole] = map->entries[index];
            hole = index;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
    for (size_t index = entry ? (size_t)(entry - map->entries) + 1 : 0; index < map->capacity;
         index++) {
        if (map->entries[index].value)
            return &map->entries[index];
    }
    return NULL;
}
