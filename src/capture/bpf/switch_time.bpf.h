/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Samples the CPU time around a thread's context switches, which no tick can hit.
 *
 * The scheduler charges a thread from its wakeup on, while the CPU has yet to finish the interrupt,
 * leave idle and switch; see RQCF_REQ_SKIP in kernel/sched/sched.h. And a thread that goes to sleep
 * programs the CPU's timer only if no tick is about to come. In a VM the two can be half of a short
 * burst. So each CPU keeps a balance: the target's run time, less the weight of its ticks. A
 * positive balance is sent as a sample where a thread blocks. */
#pragma once

#include "capture/bpf/stacks.bpf.h"

enum {
    /* These two allow a switch 40 microseconds. A greater shortfall has some other cause. */
    TIME_PER_SWITCH = 20000,
    MAX_PERIODS_PER_SAMPLE = 2,
    /* Sampling noise moves the balance both ways, and only a positive balance is sent. */
    MAX_BALANCE_PERIODS = 8,
    MAX_DEFICIT_PERIODS = 128,
};

struct cpu_state {
    /* Of its timer's last tick: */
    __u64 period;
    __u64 due;
    __u64 sample_time; /* that it took to send, or 0 */

    __s64 balance;
    /* Of the task that is on it: */
    __u64 task;
    __u64 runtime; /* when it switched in */
    __u64 ticked;  /* since then */
};

__u64 nominal_period;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 key = 0;
    return bpf_map_lookup_elem(&cpu_states, &key);
}

static __always_inline __s64 clamp(__s64 value, __s64 low, __s64 high)
{
    return value < low ? low : value > high ? high : value;
}

static __always_inline void end_timeslice(struct cpu_state *cpu, struct task_struct *task,
                                          bool blocks)
{
    __s64 period = (__s64)nominal_period;
    __s64 unseen = (__s64)(task->se.sum_exec_runtime - cpu->runtime - cpu->ticked);
    cpu->balance =
        clamp(cpu->balance + unseen, -MAX_DEFICIT_PERIODS * period, MAX_BALANCE_PERIODS * period);
    /* Every switch has the same chance, however long its thread has run. */
    if (!blocks || 2 * cpu->balance < period ||
        bpf_get_prandom_u32() % nominal_period >= TIME_PER_SWITCH)
        return;
    __s64 weight = clamp(cpu->balance, 0, MAX_PERIODS_PER_SAMPLE * period);
    cpu->balance -= weight;
    send_sample(time_in_lane(bpf_ktime_get_ns(), LANE_SWITCH_TIME), PURPOSE_SWITCH_TIME, weight, 0);
}

SEC("tp_btf/sched_switch")
int time_switches(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1];
    struct task_struct *next = (void *)arguments[2];
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return 0;
    /* The kernel does not run this program for every switch. */
    if (cpu->task == (__u64)previous && is_member(process_id(previous)))
        end_timeslice(cpu, previous, !(__u8)arguments[0] && previous->__state);
    cpu->task = (__u64)next;
    cpu->runtime = next->se.sum_exec_runtime;
    cpu->ticked = 0;
    return 0;
}
