/* The workload of the self-test: one chain of calls that forks into three branches, each of which
 * uses a known part of the CPU time. */
#pragma once

#include "os/os.h"

#define KNOWN_WORK_TIME SECOND

enum {
    KNOWN_BRANCHES = 3,
    KNOWN_DEPTH = 4,
};

struct known_branch {
    const char *function;
    unsigned percent;
    /* Its chain in our own process, innermost first. The first lies in `function`. */
    uintptr_t returns[KNOWN_DEPTH];
};

/* Spins for that much CPU time, which may be 0, and describes the branches. */
void known_work_run(uint64_t cpu_time, struct known_branch branches[KNOWN_BRANCHES]);
