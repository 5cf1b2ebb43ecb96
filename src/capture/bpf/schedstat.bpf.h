/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads what the scheduler itself counts for a task, as /proc/PID/schedstat shows it. These totals
 * go on whether or not a tracepoint reaches us. Times are nanoseconds. */
#pragma once

#include "capture/bpf/members.bpf.h"

struct schedstat {
    __u64 switches; /* those away from a CPU that are complete */
    /* It is exact off the CPU and at a switch, and otherwise up to a scheduler tick behind. */
    __u64 runtime;
    __u64 run_delay; /* on run queues; 0 without CONFIG_SCHED_INFO */
    /* What the task's CPU has charged to no task: steal time, and with CONFIG_IRQ_TIME_ACCOUNTING
     * that of interrupts. See update_rq_clock_task in kernel/sched/core.c. */
    __u64 steal_clock;
};

static __always_inline __u64 switches_of(struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

/* At sched_switch, the kernel has already counted the switch of the task that is leaving. */
static __always_inline struct schedstat schedstat_of(struct task_struct *task, bool is_leaving)
{
    struct schedstat totals = {switches_of(task) - is_leaving, task->se.sum_exec_runtime, 0, 0};
    __u64 clock = 0;
    if (bpf_core_field_exists(task->se.cfs_rq->rq)) {
        struct rq *queue = task->se.cfs_rq->rq;
        clock = queue->clock;
        totals.steal_clock = clock - queue->clock_task;
    }
    if (bpf_core_field_exists(task->sched_info.run_delay)) {
        /* The present wait is added only after the tracepoint. See kernel/sched/stats.h. */
        __u64 queued_at = task->sched_info.last_queued;
        totals.run_delay =
            task->sched_info.run_delay + (queued_at && clock > queued_at ? clock - queued_at : 0);
    }
    return totals;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool is_throttled(struct task_struct *task)
{
    return bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
           task->se.cfs_rq->throttle_count;
}

/* The cgroup's run queue that the task is on, and how long that has been throttled. */
static __always_inline void read_throttling(struct task_struct *task, __u64 *queue,
                                            __u64 *throttled)
{
    if (bpf_core_field_exists(task->se.cfs_rq->throttled_clock_pelt_time)) {
        *queue = (__u64)task->se.cfs_rq;
        *throttled = task->se.cfs_rq->throttled_clock_pelt_time;
    }
}
