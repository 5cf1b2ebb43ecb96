/* The CPU time that the system has counted for processes and their threads. Each OS implements it.
 * Times are nanoseconds. */
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "process/ids.h"

struct process_clock {
    uint32_t pid;
    uint64_t start; /* tells two holders of one pid apart */
    uint64_t age;
    uint64_t cpu_time;      /* includes that of its threads that have exited */
    uint64_t children_time; /* of the children that it has waited for; 0 on Windows */
    bool is_zombie;
};

struct thread_clock {
    uint32_t tid;
    uint64_t cpu_time;
    uint64_t timeslices; /* how often it has been given a CPU */
    uint64_t run_delay;  /* for which it was ready to run, and did not; 0 on Windows */
    double readiness;    /* Windows has this instead: how likely it is to be in that state now */
};

struct process_total {
    uint32_t pid;
    uint64_t cpu_time;
};

typedef ARRAY(struct process_clock) process_clocks;
typedef ARRAY(struct thread_clock) thread_clocks;
typedef ARRAY(struct process_total) process_totals;

struct cpu_clocks;

struct cpu_clocks *cpu_clocks_create(void);

/* Accepts NULL. */
void cpu_clocks_destroy(struct cpu_clocks *clocks);

/* The step in which the system charges CPU time, or 0 if it times every switch. */
uint64_t cpu_clocks_resolution(void);

/* Whether the system times a thread's waits for a CPU. */
bool cpu_clocks_count_run_delay(void);

/* Whether a thread may be charged for time that the hypervisor stole from it. */
bool cpu_clocks_may_include_stolen(struct cpu_clocks *clocks);

/* Appends the zombies whose parents' pids are keys of the map. Windows has none. */
void cpu_clocks_list_zombies(const struct map *parents, id_list *pids);

/* Appends the processes that still exist. None of them is in another's `children_time` yet. */
void cpu_clocks_read_processes(struct cpu_clocks *clocks, const id_list *pids,
                               process_clocks *processes);

/* Appends the threads of a process that the last call of the function above gave. */
void cpu_clocks_read_threads(struct cpu_clocks *clocks, uint32_t pid, thread_clocks *threads);

/* Appends every process that we can see. Call it after cpu_clocks_read_processes. */
void cpu_clocks_read_all(struct cpu_clocks *clocks, process_totals *totals);

/* The name of one of those, or NULL if it is gone. The caller frees it. `is_ours` is set to whether
 * it is stackout, or a child of it. */
char *cpu_clocks_identify(struct cpu_clocks *clocks, uint32_t pid, bool *is_ours);
