/* Preloaded into stackout, it corrupts some of what is read from other processes.
 * $GARBLE holds a seed, and the number of reads to leave alone at first.
 * At the exit it prints how many it has corrupted. */
#define _GNU_SOURCE 1
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static uint64_t state;
static long intact;
static long corrupted;

static uint64_t chance(void)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 24;
}

__attribute__((constructor)) static void begin(void)
{
    char *rest = getenv("GARBLE");
    if (rest) {
        state = strtoull(rest, &rest, 10);
        intact = strtol(rest, NULL, 10);
    }
}

__attribute__((destructor)) static void end(void)
{
    fprintf(stderr, "garbled %ld reads\n", corrupted);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    ssize_t size =
        syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
    if (size <= 0 || intact-- > 0 || chance() % 8)
        return size;
    corrupted++;
    uint8_t *bytes = local->iov_base;
    uint64_t kind = chance() % 8;
    if (kind < 2)
        memset(bytes, kind ? 0xff : 0, (size_t)size);
    for (ssize_t count = 1 + size / 32; count; count--)
        bytes[chance() % (uint64_t)size] = (uint8_t)chance();
    return size;
}
