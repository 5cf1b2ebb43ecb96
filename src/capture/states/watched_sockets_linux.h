/* What the threads of one process are blocked in, and which of its sockets they would notice input
 * on. It reads /proc and the process's memory, and opens none of its descriptors. */
#pragma once

#include "capture/states/last_run_linux.h"
#include "process/linux/proc.h"

struct blocked_thread {
    uint32_t tid;
    uint64_t switches;
    uint64_t ran_at; /* UINT64_MAX if unknown */
    /* Its wait has no timeout, and is not on a socket, for any of several events, or for a child.
     */
    bool may_hang;
};

struct watched_sockets {
    ARRAY(struct blocked_thread) threads;
    struct map owned;   /* by inode */
    struct map watched; /* likewise */
    size_t socket_count;
};

/* Fills in a zeroed one's `owned`. */
void watched_sockets_find_owned(struct watched_sockets *sockets, uint32_t pid);

/* Fills in the rest. A thread that has run after `quiet_since` may be on its way to any epoll set.
 * False if no thread can be hanging, or if there is no telling, as with a thread that keeps
 * running, with io_uring, or past the deadline. */
bool watched_sockets_find_watched(struct watched_sockets *sockets, uint32_t pid,
                                  struct last_run_clocks *clocks, uint64_t quiet_since,
                                  uint64_t deadline);

/* Its step for one thread, which is blocked in that call. It sets `may_hang`. */
bool watched_sockets_add_thread(struct watched_sockets *sockets, struct blocked_thread thread,
                                const struct proc_syscall *call);

void watched_sockets_deinit(struct watched_sockets *sockets);
