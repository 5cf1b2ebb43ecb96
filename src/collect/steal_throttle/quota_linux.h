/* Adds up the throttling by the CPU quotas of the cgroups that a target's processes are in, and of
 * those above them. */
#pragma once

#include "base/intern.h"
#include "base/map.h"
#include "collect/steal_throttle/cpu_cgroup_linux.h"
#include "model/run.h"
#include "process/ids.h"

struct quota_group {
    uint32_t parent;
    uint64_t occupied_round;     /* the last in which a member was in it, or below it */
    uint64_t read_round;         /* the last in which it had a quota; 0 if it never had */
    struct cpu_quota last;       /* as of that round */
    uint64_t throttled;          /* by its own quota, over the run */
    struct cpu_throttling below; /* of its children, in this round */
};

struct quotas {
    const char *proc;
    struct cgroup_hierarchy hierarchy;
    struct intern_table paths;        /* numbers the groups, from 0 for the mount's own */
    ARRAY(struct quota_group) groups; /* a parent comes before its children */
    id_list active;                   /* the groups that the last round found occupied */
    struct map places;                /* pid -> the number of its group, plus one */
    uint64_t round;
    bool has_placed;
    bool has_unmounted;
    size_t quota_count;
    uint32_t worst; /* the group whose quota the note gives */
    struct cpu_throttling total;
    char *note;
};

/* It borrows `proc`, which is where procfs is mounted. */
void quotas_init(struct quotas *quotas, const char *proc);
void quotas_deinit(struct quotas *quotas);

/* Fills in the throttling since the first call. The note lasts until the next call. */
void quotas_read(struct quotas *quotas, const id_list *members, struct steal_throttle *totals);
