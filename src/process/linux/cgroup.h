/* Control groups of either version, and the systemd units that they stand for. */
#pragma once

#include "base/error.h"
#include "process/ids.h"

/* It owns its strings. The folder may vanish and return, as it does when a service restarts. */
struct cgroup {
    char *folder;    /* such as "/sys/fs/cgroup/system.slice/nginx.service" */
    bool is_unified; /* cgroup v2 */
};

/* Takes a folder, or a path as /proc/PID/cgroup shows it. */
MUST_CHECK struct error *cgroup_open(const char *path, struct cgroup *cgroup);

/* Takes a unit's name, with or without ".service". */
MUST_CHECK struct error *cgroup_open_service(const char *name, struct cgroup *cgroup);

void cgroup_deinit(struct cgroup *cgroup);

/* Appends the processes of the group and of all groups below it. */
void cgroup_list(const struct cgroup *cgroup, id_list *pids);

/* In nanoseconds, with the groups below it. Version 1 has it only in the cpuacct hierarchy. */
bool cgroup_read_cpu_time(const struct cgroup *cgroup, uint64_t *time);

/* The name of the service that the process is part of, without ".service", or NULL. The caller
 * frees it. */
char *cgroup_service_of(uint32_t pid);
