/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends the registers and the live part of the user stack of the thread that is running. */
#pragma once

#include "capture/bpf/members.bpf.h"

enum {
    MAX_HOLES_IN_UNKNOWN_STACK = 32,
};

/* Set before loading. */
const volatile __u32 max_stack;
const volatile __u64 wake_threshold;

__u64 unknown_stack_size;
__u64 lost_samples;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static __always_inline __u64 time_in_lane(__u64 time, enum record_lane lane)
{
    return time / RECORD_LANES * RECORD_LANES + lane;
}

static __always_inline struct record_prefix prefix_of(__u64 time, enum record_kind kind, __u64 size)
{
    return (struct record_prefix){time, bpf_get_smp_processor_id(), kind, size};
}

enum outcome {
    COPIED,
    HOLE,
    RING_FULL,
};

static __always_inline enum outcome send_piece(__u64 time, __u64 address, __u64 size, __u64 room)
{
    struct record_piece *piece = bpf_ringbuf_reserve(&ring, sizeof(*piece) + room, 0);
    if (!piece)
        return RING_FULL;
    bool failed = bpf_probe_read_user(piece->bytes, size, (void *)address) != 0;
    piece->prefix = prefix_of(time, RECORD_STACK_PIECE, failed ? 0 : size);
    piece->address = address;
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return COPIED;
}

/* Functions that are not static are verified once, however many times they are called. */
__noinline int copy_within_page(__u64 time, __u64 address, __u64 size)
{
    /* A read that fails clears its whole destination, so try a single byte first. */
    __u8 byte;
    if (size > RECORD_PAGE_SIZE || bpf_probe_read_user(&byte, 1, (void *)address) != 0)
        return HOLE;
    if (size <= RECORD_PAGE_SIZE / 4)
        return send_piece(time, address, size, RECORD_PAGE_SIZE / 4);
    if (size <= RECORD_PAGE_SIZE / 2)
        return send_piece(time, address, size, RECORD_PAGE_SIZE / 2);
    return send_piece(time, address, size, RECORD_PAGE_SIZE);
}

/* Page by page, since a frame may hold pages that were never touched. Returns whether all fitted.
 */
__noinline int copy_range(__u64 time, __u64 start, __u64 end, __u64 holes_allowed)
{
    __u64 holes = 0;
    for (__u32 page = 0; page < max_stack / RECORD_PAGE_SIZE + 2 && start < end; page++) {
        __u64 page_end = (start | (RECORD_PAGE_SIZE - 1)) + 1;
        __u64 outcome = copy_within_page(time, start, (page_end < end ? page_end : end) - start);
        if (outcome == RING_FULL)
            return false;
        /* Counts the holes in a row. A branch here would double the verifier's work. */
        holes = (holes + 1) * outcome;
        if (holes > holes_allowed)
            break;
        start = page_end;
    }
    return true;
}

/* glibc and musl put a thread's control block just above its stack. */
static __always_inline __u64 distance_to_top(struct task_struct *task, __u64 pointer,
                                             __u64 word_size)
{
    __u64 to_block = thread_pointer(&task->thread, word_size) - pointer;
    __u64 to_base = task->mm->start_stack - pointer;
    return to_block < to_base ? to_block : to_base;
}

static __always_inline bool copy_user_stack(struct task_struct *task, struct record_sample *sample,
                                            __u64 pointer)
{
    __u64 time = sample->prefix.time;
    __u64 below = red_zone_size(sample->word_size);
    if (pointer - task->sas_ss_sp < task->sas_ss_size) {
        __u64 top = task->sas_ss_sp + task->sas_ss_size;
        if (!copy_range(time, pointer - below, top, ~0ULL))
            return false;
        pointer = find_interrupted_pointer(top, sample->word_size);
        if (!pointer)
            return true;
    }
    __u64 size = distance_to_top(task, pointer, sample->word_size);
    if (size <= max_stack)
        return copy_range(time, pointer - below, pointer + size, ~0ULL);
    /* A coroutine's stack, or one that is deeper than the limit. */
    sample->cut_at = pointer + unknown_stack_size;
    return copy_range(time, pointer - below, sample->cut_at, MAX_HOLES_IN_UNKNOWN_STACK);
}

static __always_inline bool describe_user_code(struct task_struct *task,
                                               struct record_sample *sample)
{
    /* A thread that is exiting has no memory, and halfway through an exec it has no program. */
    if (!task->mm || !task->mm->start_code)
        return true;
    saved_regs *user = &sample->registers;
    bpf_probe_read_kernel(user, sizeof(*user), (void *)bpf_task_pt_regs(task));
    /* A probed instruction is stepped in a copy, on a page that no unwind table describes. */
    struct uprobe_task *step = bpf_core_field_exists(task->utask) ? task->utask : NULL;
    if (step && step->xol_vaddr && SAVED_IP(user) - step->xol_vaddr <= MAX_INSTRUCTION_SIZE)
        SAVED_IP(user) += step->vaddr - step->xol_vaddr;
    sample->word_size = regs_word_size(user);
    sample->stack_base = task->mm->start_stack;
    return copy_user_stack(task, sample,
                           sample->word_size == 4 ? (__u32)SAVED_SP(user) : SAVED_SP(user));
}

/* Waking the reader costs an interrupt, so it is left to its own timer until the ring fills. */
static __always_inline __u64 wakeup_flag(void)
{
    bool is_filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > wake_threshold;
    return is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* From PURPOSE_RATE_LIMITED_WAKER on, it sends only the ids and the name. */
__noinline int send_sample(__u64 time, __u64 purpose, __u64 weight, __u64 wakeup)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct record_sample sample = {
        .prefix = prefix_of(time, RECORD_SAMPLE, 0),
        .pid = process_id(task),
        .tid = thread_id(task),
        .purpose = purpose,
        .weight = weight,
        .wakeup = wakeup,
    };
    bpf_get_current_comm(sample.name, sizeof(sample.name));
    if ((purpose < PURPOSE_RATE_LIMITED_WAKER && !describe_user_code(task, &sample)) ||
        bpf_ringbuf_output(&ring, &sample, sizeof(sample), wakeup_flag()) != 0)
        __sync_fetch_and_add(&lost_samples, 1);
    return 0;
}

static __always_inline void send_current(__u64 time, enum record_purpose purpose, __u64 wakeup)
{
    send_sample(time, purpose, 0, wakeup);
}
