/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows each of the target's threads through every context switch, and sends the waits that are
 * kept.
 *
 * A wait's user stack is copied after it, when its length is known. From Linux 6.16 that is as the
 * thread leaves the scheduler. Before, it is at the end of the system call, and a thread that
 * leaves the CPU outside of one sends its stack ahead. */
#pragma once

#include "capture/bpf/files.bpf.h"
#include "capture/bpf/interrupts.bpf.h"
#include "capture/bpf/stacks.bpf.h"
#include "capture/bpf/thread_account.bpf.h"

enum {
    STATE_UNINTERRUPTIBLE = 2,
    FLAG_EXITING = 4,
    FLAG_KERNEL_THREAD = 0x200000,
    AHEAD_INTERVAL = 200000,
    WAKER_INTERVAL = 200000,
    WAKER_BURST = 32,
    PID_BITS = 22, /* PID_MAX_LIMIT in include/linux/threads.h */
};

/* Where we find that a thread has got a CPU. */
enum sighting {
    SEEN_AT_SWITCH,
    SEEN_IN_PLACE, /* later, but with the user stack and the call with which it waited */
    SEEN_ELSEWHERE,
};

struct watch {
    struct account account;
    /* At its first event after the end, since the last records are made a little later: */
    struct schedstat last_totals;
    bool has_last_totals;
    bool was_last_on_cpu;
    __s64 call;  /* in which it left the CPU, or -1 */
    __u64 queue; /* the cgroup's run queue that it left, and how long that had been throttled */
    __u64 queue_throttled;
    __u64 ahead_at;
    __u64 waking_debt; /* the time up to which its stacks as a waker have used its allowance */
    __u32 polled;      /* from descriptor_in_memory */
    bool was_throttled;
    bool is_uninterruptible;
    bool owes_stack;
};

const volatile bool has_resume_hook;
const volatile __u32 drops_one_in; /* of the scheduler's events, for tests; or 0 */

__u64 watch_end; /* 0 until then */
static struct record_wait last_wait;

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct watch);
} watches SEC(".maps");

static __always_inline struct watch *watch_of(struct task_struct *task)
{
    return bpf_task_storage_get(&watches, task, NULL, 0);
}

static __always_inline bool is_dropped(void)
{
    return drops_one_in && bpf_get_prandom_u32() % drops_one_in == 0;
}

static __always_inline void begin_watch(struct task_struct *task, bool is_new)
{
    struct watch first = {.account.began_earlier = !is_new,
                          .call = regs_unfinished_syscall((void *)bpf_task_pt_regs(task)),
                          .is_uninterruptible = task->__state & STATE_UNINTERRUPTIBLE};
    struct schedstat totals = schedstat_of(task, false);
    account_begin(&first.account, &totals,
                  is_new            ? PHASE_READY
                  : is_on_cpu(task) ? PHASE_RUNNING
                  : task->__state   ? PHASE_BLOCKED
                                    : PHASE_READY);
    bpf_task_storage_get(&watches, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void describe_call(struct record_wait *wait, struct task_struct *task,
                                          const struct watch *watch)
{
    saved_regs *user = &wait->registers;
    bpf_probe_read_kernel(user, sizeof(*user), (void *)bpf_task_pt_regs(task));
    __u64 word_size = regs_word_size(user);
    wait->word_size = task->flags & FLAG_KERNEL_THREAD ? 0 : word_size;
    wait->call = watch->call;
    wait->arguments[0] = regs_syscall_argument(user, word_size, 0);
    wait->arguments[1] = regs_syscall_argument(user, word_size, 1);
    wait->arguments[2] = regs_syscall_argument(user, word_size, 2);
    wait->is_for_disk = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

static __always_inline void describe_kernel_stack(struct record_wait *wait,
                                                  struct task_struct *task)
{
    long size = bpf_get_task_stack(task, wait->kernel_frames, sizeof(wait->kernel_frames), 0);
    wait->kernel_frame_count = size > 0 ? size / sizeof(__u64) : 0;
}

/* The first argument may be no descriptor at all, which user space knows from the call. */
static __always_inline void describe_subject(struct record_wait *wait, struct task_struct *task,
                                             const struct watch *watch)
{
    wait->is_file_polled = watch->polled != 0;
    if (wait->call >= 0 && (watch->polled || !syscall_is_socketcall(wait->call, wait->word_size)))
        describe_file(&wait->file, (__u64)BPF_CORE_READ(task, files),
                      watch->polled ? watch->polled - 1 : (__u32)wait->arguments[0]);
}

static __always_inline void describe_thread(struct record_wait *wait, struct task_struct *task,
                                            const struct watch *watch,
                                            const struct account *account, __u64 now)
{
    __builtin_memset(wait, 0, __builtin_offsetof(struct record_wait, registers));
    wait->prefix = prefix_of(now, RECORD_WAIT, 0);
    wait->pid = process_id(task);
    wait->tid = thread_id(task);
    wait->totals = account->unsent;
    wait->times = account->wait;
    wait->switches = account->totals.switches;
    wait->began_earlier = account->began_earlier;
    wait->call = -1;
    wait->was_throttled = watch->was_throttled;
    wait->is_uninterruptible = watch->is_uninterruptible;
    wait->file.mode = 0;
    bpf_core_read(wait->name, sizeof(wait->name), &task->comm);
}

static __always_inline struct record_wait *reserve_wait(void)
{
    struct record_wait *wait = bpf_ringbuf_reserve(&ring, sizeof(*wait), 0);
    if (!wait)
        __sync_fetch_and_add(&lost_samples, 1);
    return wait;
}

static __always_inline enum record_source source_of(const struct record_wait *wait,
                                                    const struct watch *watch)
{
    if (!wait->word_size)
        return SOURCE_KERNEL_THREAD;
    if (has_resume_hook)
        return SOURCE_FOLLOWS;
    if (wait->call < 0)
        return watch->ahead_at == watch->account.since ? SOURCE_AHEAD : SOURCE_NONE;
    return syscall_is_exec(wait->call, wait->word_size) ? SOURCE_NONE : SOURCE_FOLLOWS;
}

static __always_inline void take_cpu(struct task_struct *task, struct watch *watch, __u64 now,
                                     const struct schedstat *totals, enum sighting sighting)
{
    struct account *account = &watch->account;
    __u64 ran = account_end_wait(account, totals, now, sighting != SEEN_AT_SWITCH);
    const struct record_times *times = &account->wait;
    struct record_wait *wait = times->blocked_weight || times->ready_weight ? reserve_wait() : NULL;
    if (wait) {
        describe_thread(wait, task, watch, account, now);
        __u64 queue = 0, throttled = 0;
        note_queue(task, &queue, &throttled);
        wait->was_throttled |=
            !times->was_woken && queue == watch->queue && throttled != watch->queue_throttled;
        if (sighting != SEEN_ELSEWHERE && !times->is_merged) {
            describe_call(wait, task, watch);
            if (sighting == SEEN_AT_SWITCH)
                describe_kernel_stack(wait, task);
            if (times->blocked_weight)
                describe_subject(wait, task, watch);
            wait->source = source_of(wait, watch);
            watch->owes_stack |= wait->source == SOURCE_FOLLOWS;
        }
        account->unsent = (struct record_totals){0};
        bpf_ringbuf_submit(wait, BPF_RB_NO_WAKEUP);
    }
    account_arrive(account, totals, now, ran);
}

/* Of a thread that is on a CPU, though we did not see it come. On older kernels a wait's stack is
 * that of its whole call, or has been sent ahead. */
static __always_inline enum sighting sighting_in_call(struct task_struct *task,
                                                      const struct watch *watch)
{
    const saved_regs *user = (void *)bpf_task_pt_regs(task);
    return !has_resume_hook && (watch->call < 0 || watch->call == regs_syscall(user))
               ? SEEN_IN_PLACE
               : SEEN_ELSEWHERE;
}

/* The only descriptor in the sets, plus one. */
static __always_inline __u32 selected_descriptor(const saved_regs *user)
{
    __u32 count = regs_syscall_argument(user, 8, 0);
    if (!count || count > 64)
        return 0;
    __u64 readers = regs_syscall_argument(user, 8, 1);
    __u64 writers = regs_syscall_argument(user, 8, 2);
    __u64 set = (readers ? read_word(readers, 8) : 0) | (writers ? read_word(writers, 8) : 0);
    return set << (64 - count) == 1ULL << 63 ? count : 0;
}

/* Some calls keep their descriptor in memory, which is out of reach once the thread has left the
 * CPU. Returns it plus one, or 0. */
static __always_inline __u32 descriptor_in_memory(const saved_regs *user)
{
    __s64 call = regs_syscall(user);
    __u64 word_size = regs_word_size(user);
    if (syscall_is_select(call, word_size))
        return selected_descriptor(user);
    if (syscall_is_socketcall(call, word_size))
        return read_word(regs_syscall_argument(user, word_size, 1), sizeof(__u32)) + 1;
    if (syscall_is_poll(call, word_size) && (__u32)regs_syscall_argument(user, word_size, 1) == 1)
        return read_word(regs_syscall_argument(user, word_size, 0), sizeof(__u32)) + 1;
    return 0;
}

static __always_inline void leave_cpu(struct task_struct *task, struct watch *watch, __u64 now,
                                      bool is_preempted)
{
    const saved_regs *user = (void *)bpf_task_pt_regs(task);
    bool blocks = !is_preempted && task->__state;
    struct schedstat totals = schedstat_of(task, true);
    if (!account_saw_arrival(&watch->account, totals.switches))
        take_cpu(task, watch, now, &totals, sighting_in_call(task, watch));
    watch->call = regs_unfinished_syscall(user);
    watch->is_uninterruptible = task->__state & STATE_UNINTERRUPTIBLE;
    watch->was_throttled = !blocks && is_throttled(task);
    if (blocks)
        watch->polled = descriptor_in_memory(user);
    else
        note_queue(task, &watch->queue, &watch->queue_throttled);
    account_leave(&watch->account, &totals, now, blocks ? PHASE_BLOCKED : PHASE_READY);
    if (!has_resume_hook && !(task->flags & FLAG_KERNEL_THREAD) && watch->call < 0 &&
        now > watch->ahead_at + AHEAD_INTERVAL) {
        watch->ahead_at = now;
        send_current(time_in_lane(now, LANE_SCHEDULER), PURPOSE_AHEAD, 0);
    }
}

/* The task's watch, unless it has none or the recording is over. */
static __always_inline struct watch *open_watch_of(struct task_struct *task, bool is_leaving)
{
    struct watch *watch = watch_of(task);
    if (!watch || !watch_end)
        return watch;
    if (!watch->has_last_totals) {
        watch->last_totals = schedstat_of(task, is_leaving);
        watch->was_last_on_cpu = is_leaving;
        barrier();
        watch->has_last_totals = true;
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
    struct watch *leaving = open_watch_of(previous, true);
    __u64 now = 0;
    if (leaving) {
        now = bpf_ktime_get_ns();
        leave_cpu(previous, leaving, now, (__u8)arguments[0]);
    }
    struct watch *coming = open_watch_of(next, false);
    if (coming) {
        struct schedstat totals = schedstat_of(next, false);
        take_cpu(next, coming, now ?: bpf_ktime_get_ns(), &totals, SEEN_AT_SWITCH);
    }
    return 0;
}

/* An interrupt has a stack of its own, unless it came from user code, which is in no call. */
static __always_inline bool acts_for_itself(struct task_struct *task, __u64 *arguments)
{
    __u64 here = 0;
    bpf_probe_read_kernel(&here, sizeof(here), &arguments);
    const saved_regs *user = (void *)bpf_task_pt_regs(task);
    return task->pid && here - (__u64)BPF_CORE_READ(task, stack) < KERNEL_STACK_SIZE &&
           (!task->mm || regs_syscall(user) >= 0);
}

static __always_inline enum record_purpose purpose_of_waker(struct task_struct *waker, __u64 now)
{
    struct watch *watch = watch_of(waker);
    if (!watch)
        return PURPOSE_OUTSIDE_WAKER;
    if (watch->waking_debt > now + WAKER_BURST * WAKER_INTERVAL)
        return PURPOSE_RATE_LIMITED_WAKER;
    watch->waking_debt = (watch->waking_debt > now ? watch->waking_debt : now) + WAKER_INTERVAL;
    return PURPOSE_WAKER;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct watch *watch = open_watch_of(task, false);
    if (!watch || is_dropped())
        return 0;
    struct schedstat totals = schedstat_of(task, false);
    if (!account_wake(&watch->account, &totals))
        return 0;
    watch->was_throttled = is_throttled(task);
    struct record_times *wait = &watch->account.wait;
    struct task_struct *waker = bpf_get_current_task_btf();
    if (!wait->blocked_weight || !acts_for_itself(waker, arguments))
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
    struct watch *watch = watch_of(task);
    if (!watch)
        return 0;
    if (!watch_end && !account_saw_arrival(&watch->account, switches_of(task))) {
        struct schedstat totals = schedstat_of(task, false);
        take_cpu(task, watch, bpf_ktime_get_ns(), &totals,
                 has_resume_hook ? SEEN_IN_PLACE : sighting_in_call(task, watch));
    }
    if (watch->owes_stack) {
        watch->owes_stack = false;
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
int on_birth(__u64 *arguments)
{
    struct task_struct *child = (void *)arguments[1];
    __u32 pid = selects_all ? process_id(child) : 0;
    if (selects_all
            ? pid && pid != own_pid
            : watch_of((void *)arguments[0]) && (follows_children || child->pid != child->tgid))
        begin_watch(child, true);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_death(__u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct watch *watch = watch_of(task);
    if (!watch || watch_end)
        return 0;
    struct record_wait *wait = reserve_wait();
    if (wait) {
        __u64 now = bpf_ktime_get_ns();
        struct schedstat totals = schedstat_of(task, false);
        account_close(&watch->account, &totals, now, true);
        describe_thread(wait, task, watch, &watch->account, now);
        wait->source = SOURCE_EXITED;
        bpf_ringbuf_submit(wait, wakeup_flag());
    }
    bpf_task_storage_delete(&watches, task);
    return 0;
}

SEC("iter/task")
int register_threads(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->flags & FLAG_EXITING)
        return 0;
    __u32 pid = process_id(task);
    if (pid && pid != own_pid && (selects_all || bpf_map_lookup_elem(&members, &pid)))
        begin_watch(task, false);
    return 0;
}

static __always_inline void describe_rest(struct record_wait *wait, struct task_struct *task,
                                          const struct watch *watch)
{
    bool is_kernel_thread = task->flags & FLAG_KERNEL_THREAD;
    if ((!task->mm && !is_kernel_thread) || is_on_cpu(task) || wait->switches != switches_of(task))
        return;
    describe_call(wait, task, watch);
    describe_kernel_stack(wait, task);
    describe_subject(wait, task, watch);
    wait->source = is_kernel_thread ? SOURCE_KERNEL_THREAD : SOURCE_BLOCKED;
    wait->stack_base = task->mm->start_stack;
    wait->stack_size = distance_to_top(task, SAVED_SP(&wait->registers), wait->word_size);
}

/* It changes nothing, since it runs again for a thread whose record did not fit in one read. */
SEC("iter/task")
int list_last_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct watch *watch = task ? watch_of(task) : NULL;
    if (!watch)
        return 0;
    struct schedstat totals = schedstat_of(task, false);
    bool was_on_cpu = is_on_cpu(task);
    barrier();
    if (watch->has_last_totals) {
        totals = watch->last_totals;
        was_on_cpu = watch->was_last_on_cpu;
    }
    struct account account = watch->account;
    account_close(&account, &totals, watch_end, was_on_cpu);
    describe_thread(&last_wait, task, watch, &account, watch_end);
    if (account.phase != PHASE_RUNNING)
        describe_rest(&last_wait, task, watch);
    bpf_seq_write(context->meta->seq, &last_wait, sizeof(last_wait));
    return 0;
}
