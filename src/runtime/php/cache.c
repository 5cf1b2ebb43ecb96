#include "runtime/php/cache.h"

#include "model/copy_plan.h"

enum {
    MAX_CACHE_SIZE = 32 << 20,
    BYTES_PER_OBJECT = 64,
    /* A cache outlives its processes, since a server may have no worker for a moment. */
    MAX_UNUSED_CACHES = 4,
    MAX_OTHER_READERS = 4,
};

struct php_session {
    struct runtime_session session;
    ARRAY(struct php_cache *) caches; /* owned; the oldest first */
};

static struct php_session *self_of(struct runtime_session *session)
{
    return CONTAINER_OF(session, struct php_session, session);
}

static void clear(struct php_cache *cache)
{
    php_names_deinit(&cache->names);
    map_deinit(&cache->objects);
    map_deinit(&cache->functions);
    arena_deinit(&cache->storage);
    cache->size = 0;
}

static void destroy_cache(struct php_cache *cache)
{
    clear(cache);
    array_deinit(&cache->processes);
    free(cache);
}

static void drop_unused(struct runtime_session *session)
{
    struct php_session *self = self_of(session);
    size_t unused = 0;
    array_each (cache, &self->caches)
        unused += !(*cache)->processes.count && !(*cache)->is_private;
    size_t kept = 0;
    array_each (cache, &self->caches) {
        if (!(*cache)->processes.count && ((*cache)->is_private || unused-- > MAX_UNUSED_CACHES))
            destroy_cache(*cache);
        else
            self->caches.items[kept++] = *cache;
    }
    self->caches.count = kept;
}

static void destroy_session(struct runtime_session *session)
{
    struct php_session *self = self_of(session);
    array_each (cache, &self->caches)
        destroy_cache(*cache);
    array_deinit(&self->caches);
    free(self);
}

struct runtime_session *php_session_create(const struct target *target, bool system_walks_stacks,
                                           struct log *log)
{
    (void)target, (void)system_walks_stacks, (void)log;
    struct php_session *self = heap_allocate(1, sizeof(*self));
    self->session = (struct runtime_session){.poll = drop_unused, .destroy = destroy_session};
    return &self->session;
}

struct php_cache *php_cache_join(struct runtime_session *session, const struct opcache *opcache,
                                 bool is_private, struct live_process *process)
{
    struct php_session *self = self_of(session);
    struct php_cache *cache = NULL;
    array_each (known, &self->caches) {
        if (!is_private && !(*known)->is_private &&
            memcmp(&(*known)->opcache, opcache, sizeof(*opcache)) == 0)
            cache = *known;
    }
    if (!cache) {
        cache = heap_allocate(1, sizeof(*cache));
        cache->opcache = *opcache;
        cache->is_private = is_private;
        array_push(&self->caches, cache);
    }
    array_push(&cache->processes, process);
    return cache;
}

void php_cache_leave(struct php_cache *cache, struct live_process *process)
{
    size_t kept = 0;
    array_each (other, &cache->processes) {
        if (*other != process)
            cache->processes.items[kept++] = *other;
    }
    cache->processes.count = kept;
}

void php_cache_enter(struct php_cache *cache, struct live_process *process, uint64_t stamp,
                     uint64_t time)
{
    /* The bpf engine cannot read a shared page that a forked process has not touched. This read
     * maps it, so the samples that follow have their stamp. */
    bool is_late = !stamp && cache->opcache.start;
    if (is_late)
        stamp = opcache_read_stamp(&cache->opcache, process);
    bool has_restarted = stamp && stamp != cache->stamp;
    if (has_restarted || cache->size + cache->names.size > MAX_CACHE_SIZE)
        clear(cache);
    if (has_restarted) {
        cache->stamp = stamp;
        cache->stamped_at = is_late ? live_now(process) : time;
    }
    cache->is_usable = cache->is_private || (stamp && (!is_late || cache->stamped_at <= time));
    cache->reader = process;
}

static bool read_through(struct php_cache *cache, struct live_process *process, uint64_t address,
                         void *into, size_t size)
{
    cache->reader = process;
    return live_read(process, address, into, size) &&
           (cache->is_private || opcache_read_stamp(&cache->opcache, process) == cache->stamp);
}

/* A server's master is the first to join, and its newest workers are the likeliest to live. */
static bool read_through_any(struct php_cache *cache, uint64_t address, void *into, size_t size)
{
    if (read_through(cache, cache->reader, address, into, size))
        return true;
    size_t count = cache->processes.count;
    for (size_t tried = 0; tried < MIN(count, MAX_OTHER_READERS); tried++) {
        struct live_process *other = cache->processes.items[tried ? count - tried : 0];
        if (read_through(cache, other, address, into, size))
            return true;
    }
    cache->reader = NULL;
    return false;
}

struct cursor php_cache_read(struct php_cache *cache, uint64_t address, size_t size)
{
    if (!cache->is_usable || size > PLAN_MAX_ITEM_SIZE)
        return (struct cursor){.failed = true};
    void *bytes = map_get_pointer(&cache->objects, address, size);
    if (bytes)
        return cursor_over(bytes, size);
    uint8_t read[PLAN_MAX_ITEM_SIZE];
    if (!cache->reader || !read_through_any(cache, address, read, size))
        return (struct cursor){.failed = true};
    bytes = arena_copy(&cache->storage, read, size);
    cache->size += size + BYTES_PER_OBJECT;
    map_put_pointer(&cache->objects, address, size, bytes);
    return cursor_over(bytes, size);
}
