/* Finds the owner of the lock that a thread is blocked on, if that is one of Linux's or of the C
 * library's. Start from a zeroed one. */
#pragma once

#include "track/linux/locks/file_locks.h"
#include "track/linux/locks/owner_ids.h"
#include "track/mapping_tree.h"

struct native_locks {
    struct file_locks files;
    struct owner_ids ids;
};

/* As a machine's find_owner. `code` is the process's. */
void native_locks_find_owner(struct native_locks *locks, struct linux_host *host,
                             struct live_process *process, struct mapping_tree code, uint32_t tid,
                             struct wait *wait);

void native_locks_deinit(struct native_locks *locks);
