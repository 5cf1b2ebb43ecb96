/* Reads the quota and the throttling of a cgroup's CPU controller, in either version. The files are
 * described in Documentation/admin-guide/cgroup-v2.rst and
 * Documentation/scheduler/sched-bwc.rst. */
#pragma once

#include "os/linux/cgroup_hierarchy.h"

struct cpu_throttling {
    uint64_t time; /* nanoseconds, summed over the CPUs */
    uint64_t periods;
    uint64_t throttled_periods;
};

struct cpu_quota {
    double cpus;
    uint64_t inode;                   /* tells two cgroups of one path apart */
    struct cpu_throttling throttling; /* by this quota alone, since the cgroup was made */
};

/* False if the cgroup has no quota of its own, or is gone. */
bool cpu_quota_read(const struct cgroup_hierarchy *hierarchy, const char *path,
                    struct cpu_quota *quota);
