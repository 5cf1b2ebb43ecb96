/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Decides which processes belong to the target. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "capture/bpf/kernel_types.bpf.h"
#include "capture/bpf/records.h"

enum {
    MAX_NAMESPACE_DEPTH = 32, /* MAX_PID_NS_LEVEL in include/linux/pid_namespace.h */
};

/* Set before loading. */
const volatile __u32 own_pid;
const volatile __u32 pid_namespace; /* its inode, or 0 for the first one */
const volatile bool follows_children;
const volatile bool selects_by_cgroup;
const volatile bool selects_all;
const volatile __u64 wanted_name[RECORD_NAME_SIZE / 8];

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __type(key, __u32);
    __type(value, __u8);
} members SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} cgroup SEC(".maps");

/* The task's id as stackout sees it, or 0 if it is outside stackout's PID namespace. */
static __noinline __u32 id_in_namespace(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 deepest = BPF_CORE_READ(pid, level);
    for (__u64 level = 1; level <= deepest && level <= MAX_NAMESPACE_DEPTH; level++) {
        struct upid *number =
            (void *)((char *)pid->numbers + level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
    return pid_namespace ? id_in_namespace(task->group_leader) : (__u32)task->tgid;
}

static __always_inline __u32 thread_id(struct task_struct *task)
{
    return pid_namespace ? id_in_namespace(task) : (__u32)task->pid;
}

/* The process must be the one that is running. */
static __always_inline bool is_member(__u32 pid)
{
    return pid && pid != own_pid &&
           (selects_all || (selects_by_cgroup ? bpf_current_task_under_cgroup(&cgroup, 0) == 1
                                              : bpf_map_lookup_elem(&members, &pid) != NULL));
}

static __always_inline void add_member(__u32 pid)
{
    __u8 present = 1;
    if (pid)
        bpf_map_update_elem(&members, &pid, &present, BPF_ANY);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    if (child->pid != child->tgid)
        return 0;
    __u32 parent_pid = process_id((void *)arguments[0]);
    __u32 child_pid = process_id(child);
    if (follows_children && bpf_map_lookup_elem(&members, &parent_pid))
        add_member(child_pid);
    else /* the pid may have been a member's */
        bpf_map_delete_elem(&members, &child_pid);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
    __u64 name[RECORD_NAME_SIZE / 8] = {0};
    bpf_get_current_comm(name, sizeof(name));
    if (name[0] == wanted_name[0] && name[1] == wanted_name[1])
        add_member(process_id((void *)arguments[0]));
    return 0;
}
