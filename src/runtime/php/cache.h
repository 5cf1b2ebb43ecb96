/* What has been read of one opcache, and the names of the frames of its processes. All of those
 * share it, so a new worker starts with a warm cache, and the samples of one that has exited are
 * named through another. The processes without opcache share one too, which has only names, except
 * that one with a single request has a private cache for the code that it never frees. */
#pragma once

#include "runtime/php/names.h"
#include "runtime/php/opcache.h"
#include "runtime/session.h"

struct php_cache {
    struct opcache opcache;
    bool is_private;
    ARRAY(struct live_process *) processes; /* borrowed */
    struct php_names names;
    struct map objects;   /* an address and a size -> its bytes */
    struct map functions; /* an address -> what frames.c has made of it */
    struct arena storage; /* of both */
    size_t size;          /* of the objects, roughly */
    uint64_t stamp;       /* of opcache, for all of the above */
    uint64_t stamped_at;  /* the first time at which it was seen */
    /* For the sample at hand: */
    struct live_process *reader; /* NULL once nothing more can be read */
    bool is_usable;              /* the stamp is that of the sample */
};

/* Owns the caches of a collection. */
struct runtime_session *php_session_create(const struct target *target, bool system_walks_stacks,
                                           struct log *log);

/* The cache lasts at least until the process leaves it. */
struct php_cache *php_cache_join(struct runtime_session *session, const struct opcache *opcache,
                                 bool is_private, struct live_process *process);
void php_cache_leave(struct php_cache *cache, struct live_process *process);

/* Comes before the reads for a sample, and may empty the cache. `stamp` is 0 if it was not copied.
 */
void php_cache_enter(struct php_cache *cache, struct live_process *process, uint64_t stamp,
                     uint64_t time);

/* Those bytes of opcache, or of code that is never freed, as they were at the sample. The cursor
 * has failed if that is unknown. They last until the next php_cache_enter. */
struct cursor php_cache_read(struct php_cache *cache, uint64_t address, size_t size);
