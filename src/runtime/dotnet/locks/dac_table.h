/* Finds two of the runtime's global arrays through g_dacTable, which lists the addresses of the
 * variables that a debugger needs (inc/dacvars.h). Their order changes with each release, so an
 * array is recognised by an element whose value is known. The table is exported with whole
 * addresses from .NET 7 on Linux, and from 8 on Windows. */
#pragma once

#include "process/live.h"

struct dac_array {
    uint64_t variable; /* where the runtime keeps the array's address, once that is found */
    unsigned failure_count;
};

enum {
    MAX_PROGRAM_NAME = 256,
};

/* It starts zeroed. */
struct dac_table {
    char program[MAX_PROGRAM_NAME]; /* set the file's name here, if it is a single-file program */
    uint64_t address;
    bool is_looked_up;
    struct dac_array sync_table;
    struct dac_array threads;
};

/* The SyncBlock of the object whose header has this index, or 0. */
uint64_t dac_sync_block(struct dac_table *table, struct live_process *process, uint32_t index,
                        uint64_t object);

/* The Thread with that managed id, or 0. The caller gives the id and the address of another. */
uint64_t dac_thread(struct dac_table *table, struct live_process *process, uint32_t id,
                    uint32_t known_id, uint64_t known);
