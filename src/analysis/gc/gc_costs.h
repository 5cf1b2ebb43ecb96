/* What garbage collection cost each process, within a profile's filter. A pause stops its whole
 * process, so it counts if any thread of that passes the filter. */
#pragma once

#include "analysis/gc/gc_log.h"
#include "analysis/waits/wait_stacks.h"
#include "analysis/waits/waits.h"

/* It borrows its texts from the profile. Times are nanoseconds. */
struct gc_process {
    uint32_t pid;
    const char *name;
    const char *collector; /* NULL if the recording does not name it */
    const char *obstacle;  /* why its pauses are not known, or NULL */
    bool is_concurrent;

    uint64_t pauses;
    uint64_t summed_pauses; /* those of them that are known only in sum */
    uint64_t pause_time;
    uint64_t longest; /* of a sum, the mean counts */
    uint64_t longest_at;

    uint64_t cpu;        /* all of the process's */
    uint64_t run_delay;  /* for which its threads waited for a CPU */
    uint64_t worker_cpu; /* in the collector's own threads */
    uint64_t assist_cpu; /* in which the program's threads collected */
    uint64_t stall_time; /* for which they waited in the allocator, outside of pauses */
    uint32_t allocator;  /* the user's function that seems to allocate most, or 0 */
};

struct gc_costs {
    ARRAY(struct gc_process) processes; /* that have a collector, the most paused first */
    struct map positions;               /* pid -> its position plus one */
    uint8_t *roles;                     /* from gc_stacks_read; NULL without a process */
};

/* `waits` may be NULL. */
void gc_costs_init(struct gc_costs *costs, const struct gc_log *log, const struct filter *filter,
                   struct wait_stacks *stacks, const struct waits *waits);
void gc_costs_deinit(struct gc_costs *costs);

/* NULL if it has no collector, or does not pass the filter. */
static inline struct gc_process *gc_costs_find(const struct gc_costs *costs, uint32_t pid)
{
    size_t number = map_get(&costs->positions, pid, 0);
    return number ? &costs->processes.items[number - 1] : NULL;
}

/* The part of its length that lies in the filter's time ranges. */
uint64_t gc_costs_kept_length(const struct gc_pause *pause, const struct filter *filter);
