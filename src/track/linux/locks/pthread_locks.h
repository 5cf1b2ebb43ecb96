/* Reads the owner out of a mutex or a read-write lock of glibc or musl. It needs no symbols: a
 * futex is taken for such a lock only if the call that waits on it and every field around it agree.
 */
#pragma once

#include "process/linux/proc.h"
#include "process/live.h"

struct pthread_lock {
    uint32_t owner; /* in that thread's own PID namespace; 0 if this is no such lock, or has none */
    uint64_t word;  /* the address of its futex */
    bool is_shared; /* the owner may be in another process */
};

/* For a thread that is blocked in a futex call. `is_in_libc` says that the C library made the call
 * for itself. */
struct pthread_lock pthread_lock_read(struct live_process *process, const struct proc_syscall *call,
                                      bool is_in_libc);
