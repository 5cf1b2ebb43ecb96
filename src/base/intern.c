#include "base/intern.h"

#include <string.h>

static uint64_t hash_bytes(uint64_t seed, const uint8_t *bytes, size_t size)
{
    uint64_t hash = seed ^ size;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, MIN(sizeof(word), size - at));
        hash = map_mix(hash ^ word);
    }
    return hash;
}

/* Returns 0 for a new string. `key` is then the unused key under which to add it. */
static uint32_t look_up(const struct intern_table *table, const void *bytes, size_t size,
                        uint64_t key[2])
{
    /* The seed is an address that the loader randomises. */
    key[0] = hash_bytes((uintptr_t)intern_bytes, bytes, size);
    key[1] = 0;
    for (uint64_t number; (number = map_get(&table->numbers, key[0], key[1])); key[1]++) {
        const struct interned *known = &table->entries.items[number - 1];
        if (known->size == size && memcmp(known->bytes, bytes, size) == 0)
            return (uint32_t)number;
    }
    return 0;
}

uint32_t intern_find(const struct intern_table *table, const char *text)
{
    uint64_t key[2];
    return look_up(table, text, strlen(text), key);
}

uint32_t intern_bytes(struct intern_table *table, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    uint64_t key[2];
    uint32_t number = look_up(table, bytes, size, key);
    if (number)
        return number;
    array_push(&table->entries, (struct interned){arena_copy(&table->storage, bytes, size), size});
    map_put(&table->numbers, key[0], key[1], table->entries.count);
    return (uint32_t)table->entries.count;
}

uint32_t intern_string(struct intern_table *table, const char *text)
{
    return text ? intern_bytes(table, text, strlen(text)) : 0;
}

const char *intern_get(const struct intern_table *table, uint32_t number)
{
    return number ? table->entries.items[number - 1].bytes : "";
}

void intern_deinit(struct intern_table *table)
{
    array_deinit(&table->entries);
    map_deinit(&table->numbers);
    arena_deinit(&table->storage);
}
