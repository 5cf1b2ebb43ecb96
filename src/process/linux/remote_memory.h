/* Reads another process's memory. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

/* Gives how many bytes it copied, or -1 with errno set. Unlike the mem file, this call never
 * touches pages that the process itself may not read. */
static inline ssize_t remote_memory_copy(uint32_t tid, uint64_t address, void *into, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process. */
    struct iovec remote = {(void *)address, size};
    return process_vm_readv((pid_t)tid, &(struct iovec){into, size}, 1, &remote, 1, 0);
}
