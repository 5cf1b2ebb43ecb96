/* Asks the machine and the runtimes what a thread waits for and who owns that lock, and keeps an
 * owner only if the thread stayed in its wait meanwhile. Start from the first two fields. */
#pragma once

#include "process/live.h"
#include "track/machine.h"

struct lock_owners {
    struct host *host; /* NULL for a trace */
    struct machine *machine;
    struct map processes;         /* by pid: those that are open */
    struct live_process *process; /* that of the wait at hand */
    struct map edges;             /* by tid: the wait-for graph so far */
    uint64_t edge_count;
    struct buffer name; /* of the lock at hand */
};

/* As snapshot_describe_wait. */
void lock_owners_describe(struct lock_owners *owners, const struct snapshot *snapshot,
                          const struct event *event, struct wait *wait);

/* Another process may take the id of one that is open, so call it after each batch of events. */
void lock_owners_close_processes(struct lock_owners *owners);

void lock_owners_deinit(struct lock_owners *owners);
