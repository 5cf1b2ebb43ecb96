#include "symbol/pe/store/seen_set.h"

#include <pthread.h>

#include "base/intern.h"

struct seen_set {
    pthread_mutex_t lock;
    struct intern_table keys;
    struct map added; /* by a key's number */
};

struct seen_set *seen_set_create(void)
{
    struct seen_set *seen = heap_allocate(1, sizeof(*seen));
    pthread_mutex_init(&seen->lock, NULL);
    return seen;
}

void seen_set_destroy(struct seen_set *seen)
{
    if (!seen)
        return;
    pthread_mutex_destroy(&seen->lock);
    intern_deinit(&seen->keys);
    map_deinit(&seen->added);
    free(seen);
}

static bool look_up(struct seen_set *seen, const char *key, bool add)
{
    if (!seen)
        return false;
    pthread_mutex_lock(&seen->lock);
    uint32_t number = intern_string(&seen->keys, key);
    bool known = map_get(&seen->added, number, 0);
    if (add)
        map_put(&seen->added, number, 0, true);
    pthread_mutex_unlock(&seen->lock);
    return known;
}

bool seen_set_has(struct seen_set *seen, const char *key)
{
    return look_up(seen, key, false);
}

bool seen_set_add(struct seen_set *seen, const char *key)
{
    return !look_up(seen, key, true);
}
