/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the ticks that belong to interrupts.
 *
 * The timer is an interrupt itself, so a tick that falls due in a device's handler comes just after
 * it, and would be charged to the code beneath. Each CPU therefore notes when its last handler ran.
 */
#pragma once

#include <linux/bpf_perf_event.h>

#include "capture/bpf/members.bpf.h"

struct handler_run {
    __u64 entered;
    __u64 left;
    __u64 address;
};

/* Set before loading. */
const volatile bool sees_interrupts;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct handler_run);
} last_handler SEC(".maps");

static __always_inline struct handler_run *last_handler_run(void)
{
    __u32 key = 0;
    return bpf_map_lookup_elem(&last_handler, &key);
}

SEC("tp_btf/irq_handler_entry")
int on_handler_entry(__u64 *arguments)
{
    struct irqaction *action = (void *)arguments[1];
    struct handler_run *run = last_handler_run();
    if (run)
        *run = (struct handler_run){bpf_ktime_get_ns(), 0, (__u64)BPF_CORE_READ(action, handler)};
    return 0;
}

SEC("tp_btf/irq_handler_exit")
int on_handler_exit(__attribute__((unused)) __u64 *arguments)
{
    struct handler_run *run = last_handler_run();
    if (run)
        run->left = bpf_ktime_get_ns();
    return 0;
}

static __always_inline struct perf_event *event_of(struct bpf_perf_event_data *context)
{
    struct bpf_perf_event_data_kern *tick = (void *)context;
    return BPF_CORE_READ(tick, event);
}

static __always_inline __u64 due_time_of(struct perf_event *timer)
{
    return BPF_CORE_READ(timer, hw.hrtimer.node.expires);
}

/* The handler that was running when the tick fell due, or 0. */
static __always_inline __u64 handler_of_tick(struct bpf_perf_event_data *context)
{
    struct handler_run *run = sees_interrupts ? last_handler_run() : NULL;
    if (!run)
        return 0;
    __u64 due = due_time_of(event_of(context));
    return due >= run->entered && due < run->left ? run->address : 0;
}

/* Softirqs run on the CPU's interrupt stack, not on the task's. */
static __always_inline bool is_in_soft_interrupt(struct bpf_perf_event_data *context,
                                                 struct task_struct *task)
{
    return SAVED_SP(&context->regs) - (__u64)BPF_CORE_READ(task, stack) >= KERNEL_STACK_SIZE;
}
