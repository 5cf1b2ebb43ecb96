/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows each of the target's threads through every context switch, and sends the waits that are
 * kept.
 *
 * A wait's user stack is copied after it, when its length is known. From Linux 6.16 that is as the
 * thread leaves the scheduler. Before, it is at the end of the system call, and a thread that
 * leaves the CPU outside of one sends its stack ahead. */
#pragma once

#include "capture/bpf/calls.bpf.h"
#include "capture/bpf/files.bpf.h"
#include "capture/bpf/interrupts.bpf.h"
#include "capture/bpf/stacks.bpf.h"
#include "capture/bpf/thread_timing.bpf.h"

enum {
    /* TASK_UNINTERRUPTIBLE, PF_EXITING and PF_KTHREAD in include/linux/sched.h. */
    STATE_UNINTERRUPTIBLE = 2,
    FLAG_EXITING = 4,
    FLAG_KERNEL_THREAD = 0x200000,
    STACK_INTERVAL = 200000, /* nanoseconds in which a thread's bucket gains a token */
    STACK_BURST = 32,
    PID_BITS = 22, /* PID_MAX_LIMIT in include/linux/threads.h */
};

/* Where we detect that a thread has switched in. */
enum detection {
    SEEN_AT_SWITCH,
    SEEN_IN_PLACE, /* later, but with the user stack and the call with which it waited */
    SEEN_ELSEWHERE,
};

struct traced_thread {
    struct thread_timing timing;
    /* At its first event after the end, since the last records are made a little later: */
    struct schedstat last_totals;
    bool has_last_totals;
    bool was_last_on_cpu;
    __s64 call;  /* in which it left the CPU, or -1 */
    __u64 queue; /* the cgroup's run queue that it left, and how long that had been throttled */
    __u64 queue_throttled;
    __u64 ahead_at;
    __u64 ahead_bucket; /* for take_token: the stacks that it sends ahead, */
    __u64 waker_bucket; /* and those that it sends as a waker */
    __u32 polled;       /* from descriptor_in_memory */
    bool was_throttled;
    bool is_uninterruptible;
    bool is_stack_pending;
};

const volatile bool has_resume_hook;
const volatile __u32 drops_one_in; /* of the scheduler's events, for tests; or 0 */

__u64 tracing_end; /* 0 until then */
static struct record_wait last_wait;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced_thread);
} traced_threads SEC(".maps");

static __always_inline struct traced_thread *traced_of(struct task_struct *task)
{
    return bpf_task_storage_get(&traced_threads, task, NULL, 0);
}

static __always_inline bool is_dropped(void)
{
    return drops_one_in && bpf_get_prandom_u32() % drops_one_in == 0;
}

/* Limits the rate of a thread's stacks. A token bucket is kept as the time when it will be full. */
static __always_inline bool take_token(__u64 *bucket, __u64 now)
{
    if (*bucket > now + STACK_BURST * STACK_INTERVAL)
        return false;
    *bucket = (*bucket > now ? *bucket : now) + STACK_INTERVAL;
    return true;
}

static __always_inline void begin_tracing(struct task_struct *task, bool is_new)
{
    struct traced_thread first = {.timing.began_earlier = !is_new,
                                  .call = regs_unfinished_syscall((void *)bpf_task_pt_regs(task)),
                                  .is_uninterruptible = task->__state & STATE_UNINTERRUPTIBLE};
    struct schedstat totals = schedstat_of(task, false);
    begin_phase(&first.timing, &totals, bpf_ktime_get_ns(),
                is_new            ? PHASE_READY
                : is_on_cpu(task) ? PHASE_RUNNING
                : task->__state   ? PHASE_BLOCKED
                                  : PHASE_READY);
    bpf_task_storage_get(&traced_threads, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void describe_call(struct record_wait *wait, struct task_struct *task,
                                          const struct traced_thread *traced)
{
    saved_regs *user = &wait->registers;
    bpf_probe_read_kernel(user, sizeof(*user), (void *)bpf_task_pt_regs(task));
    __u64 word_size = regs_word_size(user);
    wait->word_size = task->flags & FLAG_KERNEL_THREAD ? 0 : word_size;
    wait->call = traced->call;
    wait->arguments[0] = regs_syscall_argument(user, word_size, 0);
    wait->arguments[1] = regs_syscall_argument(user, word_size, 1);
    wait->arguments[2] = regs_syscall_argument(user, word_size, 2);
    if (syscall_is_restart(wait->call, word_size))
        wait->resumes = resumed_call(task, wait->arguments[0]);
    wait->is_for_disk = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

static __always_inline void describe_kernel_stack(struct record_wait *wait,
                                                  struct task_struct *task)
{
    long size = bpf_get_task_stack(task, wait->kernel_frames, sizeof(wait->kernel_frames), 0);
    wait->kernel_frame_count = size > 0 ? size / sizeof(__u64) : 0;
}

/* The first argument may be no descriptor at all, which user space knows from the call. */
static __always_inline void describe_awaited_file(struct record_wait *wait,
                                                  struct task_struct *task,
                                                  const struct traced_thread *traced)
{
    wait->interest = traced->polled & INTEREST_MASK;
    if (wait->call >= 0 && (traced->polled || !syscall_is_socketcall(wait->call, wait->word_size)))
        describe_file(&wait->file, (__u64)BPF_CORE_READ(task, files),
                      traced->polled ? traced->polled >> INTEREST_BITS : (__u32)wait->arguments[0]);
}

static __always_inline void describe_thread(struct record_wait *wait, struct task_struct *task,
                                            const struct traced_thread *traced,
                                            const struct thread_timing *timing, __u64 now)
{
    __builtin_memset(wait, 0, __builtin_offsetof(struct record_wait, registers));
    wait->prefix = prefix_of(now, RECORD_WAIT, 0);
    wait->pid = process_id(task);
    wait->tid = thread_id(task);
    wait->totals = timing->unsent;
    wait->times = timing->wait;
    wait->switches = timing->totals.switches;
    wait->began_earlier = timing->began_earlier;
    wait->call = -1;
    wait->was_throttled = traced->was_throttled;
    wait->is_uninterruptible = traced->is_uninterruptible;
    wait->file.mode = 0;
    bpf_core_read(wait->name, sizeof(wait->name), &task->comm);
}

static __always_inline struct record_wait *reserve_wait(void)
{
    void *ring = this_ring();
    struct record_wait *wait = ring ? bpf_ringbuf_reserve(ring, sizeof(*wait), 0) : NULL;
    if (!wait)
        __sync_fetch_and_add(&lost_samples, 1);
    return wait;
}

static __always_inline enum record_source source_of(const struct record_wait *wait,
                                                    const struct traced_thread *traced)
{
    if (!wait->word_size)
        return SOURCE_KERNEL_THREAD;
    if (has_resume_hook)
        return SOURCE_FOLLOWS;
    if (wait->call < 0)
        return traced->ahead_at == traced->timing.since ? SOURCE_AHEAD : SOURCE_NONE;
    return syscall_is_exec(wait->call, wait->word_size) ? SOURCE_NONE : SOURCE_FOLLOWS;
}

static __always_inline void switch_in(struct task_struct *task, struct traced_thread *traced,
                                      __u64 now, const struct schedstat *totals,
                                      enum detection detection)
{
    struct thread_timing *timing = &traced->timing;
    __u64 ran = timing_end_wait(timing, totals, now, detection != SEEN_AT_SWITCH);
    const struct record_times *times = &timing->wait;
    struct record_wait *wait = times->blocked_weight || times->ready_weight ? reserve_wait() : NULL;
    if (wait) {
        describe_thread(wait, task, traced, timing, now);
        __u64 queue = 0, throttled = 0;
        read_throttling(task, &queue, &throttled);
        wait->was_throttled |=
            !times->was_woken && queue == traced->queue && throttled != traced->queue_throttled;
        if (detection != SEEN_ELSEWHERE && !times->is_merged) {
            describe_call(wait, task, traced);
            if (detection == SEEN_AT_SWITCH)
                describe_kernel_stack(wait, task);
            if (times->blocked_weight)
                describe_awaited_file(wait, task, traced);
            wait->source = source_of(wait, traced);
            traced->is_stack_pending |= wait->source == SOURCE_FOLLOWS;
        }
        timing->unsent = (struct record_totals){0};
        bpf_ringbuf_submit(wait, BPF_RB_NO_WAKEUP);
    }
    timing_switch_in(timing, totals, now, ran);
}

/* For a thread whose switch in we missed. On older kernels a wait's stack is that of its whole
 * system call, or has been sent ahead. */
static __always_inline enum detection detection_in_call(struct task_struct *task,
                                                        const struct traced_thread *traced)
{
    const saved_regs *user = (void *)bpf_task_pt_regs(task);
    return !has_resume_hook && (traced->call < 0 || traced->call == regs_syscall(user))
               ? SEEN_IN_PLACE
               : SEEN_ELSEWHERE;
}

static __always_inline void switch_out(struct task_struct *task, struct traced_thread *traced,
                                       __u64 now, bool is_preempted)
{
    const saved_regs *user = (void *)bpf_task_pt_regs(task);
    bool blocks = !is_preempted && task->__state;
    struct schedstat totals = schedstat_of(task, true);
    if (!timing_saw_switch_in(&traced->timing, totals.switches))
        switch_in(task, traced, now, &totals, detection_in_call(task, traced));
    traced->call = regs_unfinished_syscall(user);
    traced->is_uninterruptible = task->__state & STATE_UNINTERRUPTIBLE;
    traced->was_throttled = !blocks && is_throttled(task);
    if (blocks)
        traced->polled = descriptor_in_memory(user);
    else
        read_throttling(task, &traced->queue, &traced->queue_throttled);
    timing_switch_out(&traced->timing, &totals, now, blocks ? PHASE_BLOCKED : PHASE_READY);
    if (!has_resume_hook && !(task->flags & FLAG_KERNEL_THREAD) && traced->call < 0 &&
        take_token(&traced->ahead_bucket, now)) {
        traced->ahead_at = now;
        send_current(time_in_lane(now, LANE_SCHEDULER), PURPOSE_AHEAD, 0);
    }
}

/* The task's state, or NULL if it is not traced or the recording is over. */
static __always_inline struct traced_thread *active_traced_of(struct task_struct *task,
                                                              bool is_leaving)
{
    struct traced_thread *traced = traced_of(task);
    if (!traced || !tracing_end)
        return traced;
    if (!traced->has_last_totals) {
        traced->last_totals = schedstat_of(task, is_leaving);
        traced->was_last_on_cpu = is_leaving;
        barrier();
        traced->has_last_totals = true;
    }
    return NULL;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *previous = (void *)arguments[1];
    struct task_struct *next = (void *)arguments[2];
    if (is_dropped())
        return 0;
    struct traced_thread *leaving = active_traced_of(previous, true);
    __u64 now = 0;
    if (leaving) {
        now = bpf_ktime_get_ns();
        switch_out(previous, leaving, now, (__u8)arguments[0]);
    }
    struct traced_thread *entering = active_traced_of(next, false);
    if (entering) {
        struct schedstat totals = schedstat_of(next, false);
        switch_in(next, entering, now ?: bpf_ktime_get_ns(), &totals, SEEN_AT_SWITCH);
    }
    return 0;
}

/* False in an interrupt. That runs on a stack of its own, unless it interrupted user code, which is
 * in no system call. */
static __always_inline bool is_in_task_context(struct task_struct *task, __u64 *arguments)
{
    __u64 here = 0;
    bpf_probe_read_kernel(&here, sizeof(here), &arguments);
    const saved_regs *user = (void *)bpf_task_pt_regs(task);
    return task->pid && here - (__u64)BPF_CORE_READ(task, stack) < KERNEL_STACK_SIZE &&
           (!task->mm || regs_syscall(user) >= 0);
}

static __always_inline enum record_purpose purpose_of_waker(struct task_struct *waker, __u64 now)
{
    struct traced_thread *traced = traced_of(waker);
    if (!traced)
        return PURPOSE_OUTSIDE_WAKER;
    return take_token(&traced->waker_bucket, now) ? PURPOSE_WAKER : PURPOSE_RATE_LIMITED_WAKER;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct traced_thread *traced = active_traced_of(task, false);
    if (!traced || is_dropped())
        return 0;
    struct schedstat totals = schedstat_of(task, false);
    if (!timing_wake(&traced->timing, &totals))
        return 0;
    traced->was_throttled = is_throttled(task);
    struct record_times *wait = &traced->timing.wait;
    struct task_struct *waker = bpf_get_current_task_btf();
    if (!wait->blocked_weight || !is_in_task_context(waker, arguments))
        return 0;
    /* Two CPUs can wake at the same time, but not the same thread. */
    wait->wakeup = wait->woken << PID_BITS | task->pid;
    send_current(time_in_lane(wait->woken, LANE_SCHEDULER), purpose_of_waker(waker, wait->woken),
                 wait->wakeup);
    return 0;
}

static __always_inline int resume(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *traced = traced_of(task);
    if (!traced)
        return 0;
    if (!tracing_end && !timing_saw_switch_in(&traced->timing, switches_of(task))) {
        struct schedstat totals = schedstat_of(task, false);
        switch_in(task, traced, bpf_ktime_get_ns(), &totals,
                  has_resume_hook ? SEEN_IN_PLACE : detection_in_call(task, traced));
    }
    if (traced->is_stack_pending) {
        traced->is_stack_pending = false;
        send_current(time_in_lane(bpf_ktime_get_ns(), LANE_RESUME), PURPOSE_RESUMED, 0);
    }
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(__attribute__((unused)) __u64 *arguments)
{
    return resume();
}

SEC("tp_btf/sys_exit")
int on_call_end(__attribute__((unused)) __u64 *arguments)
{
    return resume();
}

SEC("tp_btf/sched_process_fork")
int on_task_start(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    __u32 pid = selects_all ? process_id(child) : 0;
    if (selects_all
            ? pid && pid != own_pid
            : traced_of((void *)arguments[0]) && (follows_children || child->pid != child->tgid))
        begin_tracing(child, true);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_task_exit(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct traced_thread *traced = traced_of(task);
    if (!traced || tracing_end)
        return 0;
    struct record_wait *wait = reserve_wait();
    if (wait) {
        __u64 now = bpf_ktime_get_ns();
        struct schedstat totals = schedstat_of(task, false);
        timing_close(&traced->timing, &totals, now, true);
        describe_thread(wait, task, traced, &traced->timing, now);
        wait->source = SOURCE_EXITED;
        bpf_ringbuf_submit(wait, wakeup_flag(this_ring()));
    }
    bpf_task_storage_delete(&traced_threads, task);
    return 0;
}

SEC("iter/task")
int register_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->flags & FLAG_EXITING)
        return 0;
    __u32 pid = process_id(task);
    if (!pid || pid == own_pid || !(selects_all || bpf_map_lookup_elem(&members, &pid)))
        return 0;
    begin_tracing(task, false);
    /* Another task's memory is out of reach here, so user space is asked to read it. */
    const struct traced_thread *traced = traced_of(task);
    struct record_blocked blocked = {thread_id(task),
                                     regs_word_size((void *)bpf_task_pt_regs(task))};
    if (traced && traced->timing.began_earlier && traced->timing.phase == PHASE_BLOCKED &&
        !(task->flags & FLAG_KERNEL_THREAD) &&
        keeps_descriptor_in_memory(traced->call, blocked.word_size))
        bpf_seq_write(context->meta->seq, &blocked, sizeof(blocked));
    return 0;
}

static __always_inline void describe_blocked(struct record_wait *wait, struct task_struct *task,
                                             const struct traced_thread *traced)
{
    bool is_kernel_thread = task->flags & FLAG_KERNEL_THREAD;
    if ((!task->mm && !is_kernel_thread) || is_on_cpu(task) || wait->switches != switches_of(task))
        return;
    describe_call(wait, task, traced);
    describe_kernel_stack(wait, task);
    describe_awaited_file(wait, task, traced);
    wait->source = is_kernel_thread ? SOURCE_KERNEL_THREAD : SOURCE_BLOCKED;
    wait->stack_base = task->mm->start_stack;
    wait->code_start = task->mm->start_code;
    wait->thread_pointer = thread_pointer(&task->thread, wait->word_size);
    wait->stack_size = distance_to_top(task, SAVED_SP(&wait->registers), wait->word_size);
}

/* It changes nothing, since it runs again for a thread whose record did not fit in one read. */
SEC("iter/task")
int list_last_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct traced_thread *traced = task ? traced_of(task) : NULL;
    if (!traced)
        return 0;
    struct schedstat totals = schedstat_of(task, false);
    bool was_on_cpu = is_on_cpu(task);
    barrier();
    if (traced->has_last_totals) {
        totals = traced->last_totals;
        was_on_cpu = traced->was_last_on_cpu;
    }
    struct thread_timing timing = traced->timing;
    timing_close(&timing, &totals, tracing_end, was_on_cpu);
    describe_thread(&last_wait, task, traced, &timing, tracing_end);
    if (timing.phase != PHASE_RUNNING)
        describe_blocked(&last_wait, task, traced);
    bpf_seq_write(context->meta->seq, &last_wait, sizeof(last_wait));
    return 0;
}
