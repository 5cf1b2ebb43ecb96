/* Preloaded into stackout, it delays each request to stop a thread, as losing the CPU would. */
#define _GNU_SOURCE 1
#include <linux/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DELAY_MICROSECONDS = 20000,
};

long ptrace(int request, pid_t tid, void *address, void *data);

/* stackout makes no PEEK request, for which the C library differs from the system call. */
long ptrace(int request, pid_t tid, void *address, void *data)
{
    if (request == PTRACE_SEIZE)
        usleep(DELAY_MICROSECONDS);
    return syscall(SYS_ptrace, request, tid, address, data);
}
