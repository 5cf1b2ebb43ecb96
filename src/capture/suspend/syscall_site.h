/* Tells from the code at a thread's instruction pointer whether it is in a system call, and whether
 * that call does nothing but wait. */
#pragma once

#include "process/windows/remote.h"

enum syscall_site {
    SYSCALL_SITE_UNKNOWN,
    SYSCALL_SITE_NONE,
    SYSCALL_SITE_WAIT,
    SYSCALL_SITE_OTHER, /* it may work or block, as a read does */
};

/* The numbers of the calls that wait. They differ between versions of Windows. */
struct syscall_site_waits {
    uint16_t numbers[16];
    size_t count;
    int alert; /* the number of NtWaitForAlertByThreadId, or -1 */
};

/* One process's latest results. A zeroed one is empty. */
struct syscall_site_cache {
    struct {
        uint64_t address;
        enum syscall_site site;
    } entries[1024];
};

struct syscall_site_waits syscall_site_find_waits(void);

/* Makes no call, so it may be used while a thread is suspended. */
enum syscall_site syscall_site_find_cached(const struct syscall_site_cache *cache,
                                           uint64_t address);

enum syscall_site syscall_site_classify(struct syscall_site_cache *cache,
                                        const struct syscall_site_waits *waits,
                                        const struct remote *remote, uint64_t address);
