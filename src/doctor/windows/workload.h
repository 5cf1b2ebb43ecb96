/* A process that a scenario starts and then attaches to. It ends with us, even if we are killed. */
#pragma once

#include "os/windows/background_job.h"

enum {
    WORKLOAD_VALUES = 4,
};

struct workload {
    struct background_job job;
    uint32_t pid;
    uint64_t values[WORKLOAD_VALUES]; /* the numbers that it printed after "ready" */
};

/* Returns once the program has printed its first line. It needs workload_deinit either way. */
MUST_CHECK struct error *workload_start(const char *program, char *const *arguments,
                                        struct workload *workload);
void workload_deinit(struct workload *workload);

/* The workload's own side of that. */
void workload_announce(const uint64_t values[WORKLOAD_VALUES]);
