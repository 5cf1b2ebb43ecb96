/* Finds opcache's shared memory, which holds the compiled scripts of all workers and the JIT's
 * code.
 *
 * Nothing in it is freed or moved until opcache restarts, which it counts beforehand. So what a
 * sample points to there can be read later, as long as the stamp is still that of the sample. */
#pragma once

#include "base/cursor.h"
#include "process/live.h"

enum {
    OPCACHE_MAX_STAMP_SIZE = 80,
};

/* All 0 if the process has none. */
struct opcache {
    uint64_t inode; /* the same in every process that shares it */
    uint64_t start; /* of the scripts and their strings */
    uint64_t end;
    uint64_t jit_start;
    uint64_t jit_end;
    uint64_t stamp_address; /* of the bytes that opcache_stamp takes */
    size_t stamp_size;
};

struct opcache opcache_find(struct live_process *process);

/* The same, if it lies in that mapping. The inode is left at 0. */
struct opcache opcache_at(struct live_process *process, uint64_t start, uint64_t end);

/* A number that changes whenever opcache starts or restarts. 0 if the bytes are missing. */
uint64_t opcache_stamp(struct cursor bytes, uint8_t word_size);

uint64_t opcache_read_stamp(const struct opcache *opcache, struct live_process *process);

static inline bool opcache_holds(const struct opcache *opcache, uint64_t address)
{
    return address >= opcache->start && address < opcache->end;
}
