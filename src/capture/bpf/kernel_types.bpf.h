/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few fields of the kernel's structures that the sampler reads. libbpf finds their offsets in
 * the running kernel's BTF, so the build does not depend on any kernel. */
#pragma once

#include <linux/types.h>

#include "arch/bpf/arch.bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_code;
    unsigned long start_stack;
};

struct vm_area_struct {
    unsigned long vm_end;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file_system_type {
    const char *name;
};

struct super_block {
    __u32 s_dev;
    struct file_system_type *s_type;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    __u32 i_rdev;
    struct super_block *i_sb;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct in6_addr {
    union {
        __u8 u6_addr8[16];
    } in6_u;
};

struct sock_common {
    __u32 skc_daddr;
    __u16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr;
};

struct sock {
    __u32 sk_max_ack_backlog;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct rq {
    __u64 clock;
    __u64 clock_task;
};

struct cfs_rq {
    struct rq *rq;
    int throttle_count;
    __u64 throttled_clock_pelt_time;
};

struct sched_info {
    unsigned long pcount;
    __u64 run_delay;
    __u64 last_queued;
};

struct sched_entity {
    __u64 sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

struct irqaction {
    int (*handler)(int, void *);
};

struct timerqueue_node {
    __s64 expires;
};

struct hrtimer {
    struct timerqueue_node node;
};

struct hw_perf_event {
    struct hrtimer hrtimer;
    __u64 sample_period;
};

struct perf_event {
    int cpu;
    struct hw_perf_event hw;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct uprobe_task {
    unsigned long vaddr;
    unsigned long xol_vaddr;
};

struct restart_block {
    union {
        struct {
            void *ufds;
            int has_timeout;
        } poll;
    };
};

struct task_struct {
    struct restart_block restart_block;
    struct uprobe_task *utask;
    unsigned int __state;
    unsigned int flags;
    void *stack;
    int on_cpu;
    unsigned in_iowait : 1;
    struct sched_entity se;
    struct sched_info sched_info;
    unsigned long nvcsw;
    unsigned long nivcsw;
    unsigned long min_flt;
    unsigned long maj_flt;
    char comm[16];
    struct files_struct *files;
    int pid;
    int tgid;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct thread_struct thread;
};

#pragma clang attribute pop
