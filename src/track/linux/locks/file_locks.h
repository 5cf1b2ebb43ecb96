/* Finds the holders of flock, POSIX and OFD locks. /proc/locks tells which lock a request waits
 * behind, and the descriptors of processes tell who has that lock. Start from a zeroed one. */
#pragma once

#include "process/live.h"
#include "track/linux/locks/lock_holder.h"

enum file_lock_type {
    FILE_LOCK_OTHER,
    FILE_LOCK_FLOCK,
    FILE_LOCK_POSIX,
    FILE_LOCK_OFD,
};

/* A line of /proc/locks. */
struct file_lock {
    enum file_lock_type type;
    bool is_exclusive;
    uint32_t pid; /* that asked for it; 0 for an OFD lock, or outside our PID namespace */
    uint64_t device;
    uint64_t inode;
    uint64_t start;
};

struct contended_lock {
    struct file_lock held;
    struct file_lock request;
    /* Where `held` was last found: */
    uint32_t holder;
    uint32_t descriptor;
    bool was_searched_for; /* in all processes */
};

struct file_locks {
    ARRAY(struct contended_lock) contended; /* one for each blocked request */
    uint64_t read_at;
    struct buffer text;
};

/* For a thread that is blocked in flock or fcntl. A lock belongs to a process, so it has a thread
 * as its holder only if that is the process's only one. */
struct lock_holder file_locks_find_holder(struct file_locks *locks, struct linux_host *host,
                                          struct live_process *waiter, uint32_t tid,
                                          const struct proc_syscall *call);

/* Whether the process has one thread, and holds a lock that another process waits for. */
bool file_locks_blocks_others(struct file_locks *locks, struct linux_host *host, uint32_t pid);

void file_locks_deinit(struct file_locks *locks);
