#include "symbol/pe/store/store_memory.h"

#include <pthread.h>

#include "base/intern.h"

struct store_memory {
    pthread_mutex_t lock;
    struct intern_table facts;
    struct map added; /* by a fact's number */
};

struct store_memory *store_memory_create(void)
{
    struct store_memory *memory = heap_allocate(1, sizeof(*memory));
    pthread_mutex_init(&memory->lock, NULL);
    return memory;
}

void store_memory_destroy(struct store_memory *memory)
{
    if (!memory)
        return;
    pthread_mutex_destroy(&memory->lock);
    intern_deinit(&memory->facts);
    map_deinit(&memory->added);
    free(memory);
}

static bool recall(struct store_memory *memory, const char *fact, bool add)
{
    if (!memory)
        return false;
    pthread_mutex_lock(&memory->lock);
    uint32_t number = intern_string(&memory->facts, fact);
    bool known = map_get(&memory->added, number, 0);
    if (add)
        map_put(&memory->added, number, 0, true);
    pthread_mutex_unlock(&memory->lock);
    return known;
}

bool store_memory_has(struct store_memory *memory, const char *fact)
{
    return recall(memory, fact, false);
}

bool store_memory_add(struct store_memory *memory, const char *fact)
{
    return !recall(memory, fact, true);
}
