/* Finds the thread whose id a lock holds. That id is the one in the thread's own PID namespace. */
#pragma once

#include "track/linux/locks/lock_holder.h"
#include "track/linux/locks/pthread_locks.h"

/* The last search of all processes, which a lock's other waiters would repeat. A zeroed one is
 * empty. */
struct owner_ids {
    uint64_t inode;
    uint32_t inner_tid;
    uint32_t last_found; /* or 0 */
    bool was_sure;
    uint64_t ended_at;
};

struct lock_holder owner_ids_find(struct owner_ids *ids, struct linux_host *host,
                                  struct live_process *waiter, const struct pthread_lock *lock);
