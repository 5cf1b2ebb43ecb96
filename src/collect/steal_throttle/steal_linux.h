/* The kernel's count of the time for which the hypervisor kept its CPUs from running. */
#pragma once

#include "model/run.h"

/* A zeroed one has read nothing yet. Times are in the kernel's ticks. */
struct steal {
    bool has_read;
    bool is_counted; /* the kernel's column has been other than 0 */
    uint64_t last_stolen;
    uint64_t last_busy;
    uint64_t stolen;
    uint64_t busy;
};

/* Reads a file such as /proc/stat, and fills in the stolen and wanted time since the first call. */
void steal_read(struct steal *steal, const char *path, struct steal_throttle *totals);
