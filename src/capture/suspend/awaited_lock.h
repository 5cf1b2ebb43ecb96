/* Finds the address that a blocked thread waits on. From Server 2016 on, and in Wine, critical
 * sections, slim locks and condition variables all wait on one. */
#pragma once

#include "capture/suspend/native.h"
#include "capture/suspend/snapshot.h"

struct awaited_lock {
    uint64_t address; /* 0 if it waits on none, or we cannot tell */
    bool is_critical_section;
};

/* Where Wine's waiters keep the address, as learnt from one process. A zeroed one knows nothing. */
struct awaited_layout {
    uint64_t syscall_site;
    size_t offset; /* from the stack pointer */
};

/* Wine passes its kernel no address, so this searches `stack`, which is the snapshot's copy. 0 if
 * the thread waits on none. */
uint64_t awaited_lock_search(struct awaited_layout *layout, const struct remote *remote,
                             uint32_t tid, const struct snapshot *snapshot, const uint8_t *stack);

/* The lock that holds the word which a thread waits on. */
struct awaited_lock awaited_lock_at(const struct native *native, const struct remote *remote,
                                    uint64_t address);

bool awaited_lock_is_section(const struct remote *remote, uint64_t address);

/* The id of the thread that is inside the critical section, or 0. It does not allocate. */
uint32_t awaited_lock_owner(const struct remote *remote, uint64_t section);
