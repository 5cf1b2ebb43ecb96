#include "track/identity.h"

#include <string.h>

#include "base/heap.h"

struct thread_identity *thread_identity_create(struct thread thread)
{
    size_t name_size = strlen(thread.name) + 1;
    size_t process_name_size = strlen(thread.process_name) + 1;
    struct thread_identity *identity =
        heap_allocate(1, sizeof(*identity) + name_size + process_name_size);
    thread.name = memcpy(identity->names, thread.name, name_size);
    thread.process_name =
        memcpy(identity->names + name_size, thread.process_name, process_name_size);
    identity->thread = thread;
    identity->references = 1;
    return identity;
}

struct thread_identity *thread_identity_retain(struct thread_identity *identity)
{
    identity->references++;
    return identity;
}

void thread_identity_release(struct thread_identity *identity)
{
    if (identity && !--identity->references)
        free(identity);
}

void thread_identities_remove(struct map *threads, uint32_t tid)
{
    thread_identity_release(map_get_pointer(threads, tid, 0));
    map_remove(threads, tid, 0);
}

void thread_identities_clear(struct map *threads)
{
    map_each (entry, threads)
        thread_identity_release(entry->pointer);
    map_deinit(threads);
}
