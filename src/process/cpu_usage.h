/* Turns readings of the system's CPU clocks into what each thread used between two of them. */
#pragma once

#include "base/map.h"
#include "process/cpu_clocks.h"
#include "process/target.h"

enum {
    /* Stands for a process's threads and children that have exited, whose own clocks are gone. */
    CPU_USAGE_EXITED = 0,
};

struct thread_usage {
    uint32_t pid;
    uint32_t tid;
    uint64_t cpu_time;
    uint64_t timeslices;
    bool is_baseline;   /* its process has just joined the target, and counts from now on */
    uint64_t run_delay; /* for which it was ready to run, and did not; on Windows an estimate */
};

struct cpu_usage {
    uint64_t time;    /* of the reading, on the clock of os_monotonic_time */
    uint64_t elapsed; /* since the reading before; 0 for the first */
    /* Each living thread, idle ones too, and a CPU_USAGE_EXITED for each process. */
    ARRAY(struct thread_usage) threads;
    /* What is known of the time of the processes that were not read, mostly since they have exited.
     * It is part of the CPU_USAGE_EXITED of `reaper`. */
    uint64_t reaped;
    uint32_t reaper;
};

/* Set `target`, and zero the rest. */
struct cpu_usage_meter {
    const struct target *target; /* borrowed */
    struct cpu_usage last;
    uint64_t first_time;
    struct cpu_clocks *clocks;
    struct map processes; /* by pid */
    uint64_t group_time;  /* as last read */
    int64_t unassigned;   /* the next `reaped`, as far as it is known */
};

/* Reads these processes, and those that have exited and are not reaped yet. The result is
 * `meter->last`. */
const struct cpu_usage *cpu_usage_read(struct cpu_usage_meter *meter, const id_list *pids);

void cpu_usage_meter_deinit(struct cpu_usage_meter *meter);
