// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs at each tick of a timer. If the thread is one of the target's, it sends its registers, its
 * kernel frames and the live part of its user stack. All unwinding happens in user space. */
#include "capture/bpf/off_cpu.bpf.h"
#include "capture/bpf/switch_time.bpf.h"
#include "capture/bpf/waits.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    INTERRUPT_TIME_PER_SAMPLE_TIME = 4, /* at most */
    MAX_RUN_WITH_OWN_TIMER = 5000000,   /* nanoseconds */
};

/* The ticks that found the target, and the nanoseconds that this program took for them. */
__u64 tick_count;
__u64 tick_time;

/* By tid. The CPUs' timers leave these threads alone. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_THREAD_TIMERS);
    __type(key, __u32);
    __type(value, struct thread_timer_state);
} thread_timers SEC(".maps");

/* If `handler` is not 0 it is the only frame, since the interrupted code did not call it. */
static __always_inline void note_kernel_frames(struct bpf_perf_event_data *context,
                                               struct tick *tick, __u64 handler)
{
    tick->kernel_frames[0] = handler;
    long size = handler ? (long)sizeof(handler)
                : regs_are_user(&context->regs)
                    ? 0
                    : bpf_get_stack(context, tick->kernel_frames, sizeof(tick->kernel_frames), 0);
    tick->prefix = prefix_of(0, RECORD_KERNEL_FRAMES, size > 0 ? size : 0);
}

/* Whether to send this tick, going by the fill of its ring and the cost of earlier ones. */
static __always_inline bool survives_thinning(struct tick *tick)
{
    void *ring = this_ring();
    if (!ring)
        return false;
    __u32 level = thinning_level(bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA),
                                 bpf_ringbuf_query(ring, BPF_RB_RING_SIZE));
    __u32 for_plans = thinning_level_for_plans();
    level = level > for_plans ? level : for_plans;
    tick->thinning = level;
    if (level <= THINNING_MAX_LEVEL)
        return !level || thinning_keeps(level, bpf_get_prandom_u32());
    __sync_fetch_and_add(&lost_samples, 1);
    return false;
}

/* A change of period restarts the timer, which on average loses half of the old period. A timer
 * also skips the ticks that fall due while its interrupt runs. The next tick gets their weight, as
 * far as the time of our last sample explains them. Any others fell in steal time. */
static __always_inline __u64 weigh_cpu_tick(struct cpu_state *cpu, __u64 period, __u64 due)
{
    __u64 skipped = due > cpu->due + period ? due - cpu->due - period : 0;
    __u64 explained = INTERRUPT_TIME_PER_SAMPLE_TIME * cpu->sample_time;
    __u64 weight = period + (skipped < explained ? skipped : explained);
    weight = period == cpu->period ? weight : period + cpu->period / 2;
    cpu->period = period;
    cpu->due = due;
    cpu->sample_time = 0;
    return weight;
}

/* Returns 0 for the ticks that are not kept. */
static __always_inline __u64 weigh_thread_tick(struct thread_timer_state *state, __u64 time)
{
    __u64 unsent = state->unsent + time;
    state->tail = 0;
    state->unsent = unsent % state->period;
    return unsent - state->unsent;
}

/* A thread timer's fast ticks would slow a thread that keeps running. Only user space can close the
 * timer, so this wakes it. */
static __always_inline void drop_own_timer(__u32 tid)
{
    void *ring = this_ring();
    struct record_long_run *record = ring ? bpf_ringbuf_reserve(ring, sizeof(*record), 0) : NULL;
    if (!record)
        return;
    record->prefix = prefix_of(0, RECORD_LONG_RUN, 0);
    record->tid = tid;
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    bpf_map_delete_elem(&thread_timers, &tid);
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return 0;
    struct perf_event *timer = event_of(context);
    __u64 period = BPF_CORE_READ(timer, hw.sample_period);
    bool is_of_cpu = BPF_CORE_READ(timer, cpu) >= 0;
    __u64 weight = is_of_cpu ? weigh_cpu_tick(cpu, period, due_time_of(timer)) : period;

    struct task_struct *task = bpf_get_current_task_btf();
    __u64 handler = handler_of_tick(context);
    bool is_interrupt =
        handler || (sees_interrupts && !task->pid && is_in_soft_interrupt(context, task));
    if (!is_interrupt && !is_member(process_id(task)))
        return 0;
    __sync_fetch_and_add(&tick_count, 1);
    __u32 tid = thread_id(task);
    struct thread_timer_state *own =
        is_interrupt ? NULL : bpf_map_lookup_elem(&thread_timers, &tid);
    if (own ? is_of_cpu : !is_of_cpu)
        return 0;
    weight += own ? own->tail : 0;
    cpu->ticked += weight;
    weight = own ? weigh_thread_tick(own, weight) : weight;
    if (own && cpu->ticked > MAX_RUN_WITH_OWN_TIMER)
        drop_own_timer(tid);
    struct tick *tick = this_tick();
    if (!weight || !tick || !survives_thinning(tick))
        return 0;

    __u64 began = bpf_ktime_get_ns();
    note_kernel_frames(context, tick, handler);
    send_sample(time_in_lane(began, LANE_TICK), is_interrupt ? PURPOSE_INTERRUPT : PURPOSE_TICK,
                weight << tick->thinning, 0);
    cpu->sample_time = bpf_ktime_get_ns() - began;
    __sync_fetch_and_add(&tick_time, cpu->sample_time);
    return 0;
}

/* The kernel is about to stop the thread's own timer, which it does only if this returns 1. */
SEC("perf_event")
int on_too_many_switches(__attribute__((unused)) struct bpf_perf_event_data *context)
{
    __u32 tid = thread_id(bpf_get_current_task_btf());
    bpf_map_delete_elem(&thread_timers, &tid);
    return 1;
}
