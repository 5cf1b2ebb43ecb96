/* A running process, opened so that a runtime's own tables can be read. Each OS implements it.
 *
 * What it reads is the present, a little later than any sample, and nothing in it can be trusted.
 * Any thread may use it. */
#pragma once

#include "base/error.h"
#include "model/target_memory.h"

struct live_process {
    struct target_memory memory; /* a read gives all of the bytes or none */
    uint32_t pid;
    uint32_t inner_pid; /* as it knows itself, in a container */
    uint8_t word_size;
    char *name;
};

/* The error is the cause and the remedy. Its code is ESRCH if the process has gone. */
MUST_CHECK struct error *live_open(uint32_t pid, struct live_process **process);

/* Accepts NULL. */
void live_close(struct live_process *process);

/* The path of the first binary whose file name matches the pattern in any letter case, which the
 * caller frees, or NULL. */
char *live_find_library(struct live_process *process, const char *pattern);

/* Gives the address of each symbol that this binary exports, and 0 for the others. */
MUST_CHECK struct error *live_find_exports(struct live_process *process, const char *pattern,
                                           const char *const *names, size_t count,
                                           uint64_t *addresses);

/* The id by which the process knows one of its threads, or 0 if that has gone. */
uint32_t live_inner_tid(struct live_process *process, uint32_t tid);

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
