/* A running process, opened so that a runtime's own tables can be read. Each OS implements it, and
 * a host may replay it.
 *
 * What it reads is the present, a little later than any sample, and nothing in it can be trusted.
 */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "model/target_memory.h"
#include "process/host.h"

struct live_process {
    struct target_memory memory; /* a read gives all of the bytes or none */
    uint32_t pid;
    uint32_t inner_pid; /* as it knows itself, in a container */
    uint8_t word_size;
    char *name;
    const struct live_operations *operations; /* NULL if it has nothing but memory */
    struct host *host;                        /* that opened it, or NULL */
};

struct live_file_status {
    uint64_t size;
    uint64_t inode;
    uint64_t modified; /* nanoseconds since 1970 */
};

/* Call these through the functions below, which describe them. */
struct live_operations {
    void (*close)(struct live_process *process);
    char *(*find_library)(struct live_process *process, const char *pattern);
    struct error *(*find_exports)(struct live_process *process, const char *pattern,
                                  const char *const *names, size_t count, uint64_t *addresses);
    uint64_t (*thread_progress)(struct live_process *process, uint32_t tid);
    uint32_t (*outer_tid)(struct live_process *process, uint32_t inner_tid);
    /* NULL on Windows: */
    uint32_t (*inner_tid)(struct live_process *process, uint32_t tid);
    bool (*read_maps)(struct live_process *process, struct buffer *text);
    struct error *(*open_file)(struct live_process *process, const char *path, FILE **file,
                               struct live_file_status *status);
    int (*open_thread)(struct live_process *process, const char *name);
    uint64_t (*thread_activity)(struct live_process *process, int thread);
    void (*close_thread)(struct live_process *process, int thread);
};

/* Opens a process of this machine. The error is the cause and the remedy. Its code is ESRCH if the
 * process has gone. */
MUST_CHECK struct error *live_open(uint32_t pid, struct live_process **process);

/* Accepts NULL. */
void live_close(struct live_process *process);

/* The path of the first binary whose file name matches the pattern in any letter case, which the
 * caller frees, or NULL. */
char *live_find_library(struct live_process *process, const char *pattern);

static inline bool live_is_windows(const struct live_process *process)
{
    return !process->operations || !process->operations->read_maps;
}

/* A pattern for its program. Where Linux does not tell that, it is the binary at the lowest
 * address. */
static inline const char *live_program_pattern(const struct live_process *process)
{
    return live_is_windows(process) ? "*.exe" : "*";
}

/* The first of the patterns, which end with NULL, that matches a library. NULL if none does, or if
 * `patterns` is NULL. */
const char *live_find_first_library(struct live_process *process, const char *const *patterns);

/* Among the names of exports, it asks where a position-independent binary's headers lie. */
#define LIVE_HEADERS "[headers]"

/* Gives the address of each symbol that this binary exports, and 0 for the others. */
MUST_CHECK struct error *live_find_exports(struct live_process *process, const char *pattern,
                                           const char *const *names, size_t count,
                                           uint64_t *addresses);

/* The id by which the process knows one of its threads, or 0 if that has gone. */
uint32_t live_inner_tid(struct live_process *process, uint32_t tid);

/* The reverse: our id of the thread that the process knows by this one, or 0 if it has no such. */
uint32_t live_outer_tid(struct live_process *process, uint32_t inner_tid);

/* For a thread of any process. It has not run between two calls that give the same number, unless
 * that is 0. Linux counts its context switches, and gives 0 while it is runnable. */
uint64_t live_thread_progress(struct live_process *process, uint32_t tid);

/* Appends the text of its /proc/PID/maps. */
bool live_read_maps(struct live_process *process, struct buffer *text);

/* Opens a file that the process writes, by its path in the process's root, and gives its present
 * status. The caller closes it. `*file` stays NULL if there is none, or if an earlier process with
 * the same id left it behind. A file of another account is an error. */
MUST_CHECK struct error *live_open_file(struct live_process *process, const char *path, FILE **file,
                                        struct live_file_status *status);

/* A handle of the first thread with that name, which no later thread with the same id can take
 * over, or -1. Close it before the process. */
int live_open_thread(struct live_process *process, const char *name);
void live_close_thread(struct live_process *process, int thread);

/* The thread has not run between two calls that give the same number, unless that is 0. */
uint64_t live_thread_activity(struct live_process *process, int thread);

/* The time, on the clock of events. A runtime reads no other clock, so that it can be replayed. */
static inline uint64_t live_now(const struct live_process *process)
{
    return host_now(process->host);
}

static inline bool live_read(struct live_process *process, uint64_t address, void *into,
                             size_t size)
{
    return process->memory.read(&process->memory, address, into, size) == MEMORY_OK;
}

/* An unsigned integer of at most eight bytes, or 0 if it cannot be read. */
static inline uint64_t live_peek(struct live_process *process, uint64_t address, size_t size)
{
    uint64_t value = 0;
    return address && live_read(process, address, &value, size) ? value : 0;
}

static inline uint64_t live_peek_word(struct live_process *process, uint64_t address)
{
    return live_peek(process, address, process->word_size);
}
