/* Another process, opened to be read and for nothing else. While it is open, its id is not reused.
 * Any thread may read through it. */
#pragma once

#include "os/windows/api.h"

/* Why a process is never opened for reading. The etw engine records it all the same. */
enum remote_barrier {
    REMOTE_READABLE,
    REMOTE_CREDENTIALS, /* security software treats reading it as an attack */
    REMOTE_PROTECTED,
    REMOTE_KERNEL_ONLY,
};

struct remote {
    HANDLE handle; /* for queries, reads and waits; with a barrier, for limited queries and waits */
    uint32_t pid;
    uint8_t word_size;
    enum remote_barrier barrier;
};

/* The error is the failed step alone. Its code is ESRCH if there is no such process. */
MUST_CHECK struct error *remote_open(uint32_t pid, struct remote *remote);

/* The same, but a barrier is no error. Every read then fails. */
MUST_CHECK struct error *remote_open_any(uint32_t pid, struct remote *remote);

/* Accepts a zeroed one. */
void remote_close(struct remote *remote);

/* All of the bytes or none. */
bool remote_read(const struct remote *remote, uint64_t address, void *into, size_t size);

bool remote_is_running(const struct remote *remote);

/* Whether the process has a thread with that id that has not ended. True if we may not know. */
bool remote_has_thread(const struct remote *remote, uint32_t tid);

/* As live_thread_progress. */
uint64_t remote_thread_progress(HANDLE thread);

/* The device path of the first image above `*base`, which it moves there. The caller frees it. NULL
 * after the last. */
char *remote_next_image(const struct remote *remote, uint64_t *base);

/* The address of its environment block, or 0. */
uint64_t remote_peb(const struct remote *remote);

/* The path of its program, which the caller frees, or NULL. */
char *remote_program(const struct remote *remote);
