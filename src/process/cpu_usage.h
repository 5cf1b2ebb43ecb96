/* Turns readings of the system's CPU clocks into what each thread used between two of them. */
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "process/cpu_clocks.h"

enum {
    /* Stands for a process's threads and children that have exited, whose own clocks are gone. */
    CPU_USAGE_EXITED = 0,
};

struct thread_usage {
    uint32_t pid;
    uint32_t tid;
    uint64_t cpu_time;
    uint64_t timeslices;
};

struct cpu_usage {
    uint64_t time;    /* of the reading, on the clock of os_monotonic_time */
    uint64_t elapsed; /* since the reading before; 0 for the first */
    /* Each living thread, idle ones too, and a CPU_USAGE_EXITED for each process. */
    ARRAY(struct thread_usage) threads;
    uint32_t reaper; /* the process that was charged for children that have exited, or 0 */
};

/* Set `counts_children`, and zero the rest. */
struct cpu_usage_meter {
    bool counts_children; /* each child of a process that is read is wanted too */
    struct cpu_usage last;
    uint64_t first_time;
    struct cpu_clocks *clocks;
    struct map processes;
    uint64_t unreaped; /* counted for processes that have gone, and not in a parent's total yet */
};

/* Reads the processes, and no longer those that are not listed. The result is `meter->last`. */
const struct cpu_usage *cpu_usage_read(struct cpu_usage_meter *meter, const id_list *pids);

void cpu_usage_meter_deinit(struct cpu_usage_meter *meter);
