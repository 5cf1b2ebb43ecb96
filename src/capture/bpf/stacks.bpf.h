/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends the registers and the live part of the user stack of the thread that is running. */
#pragma once

#include "capture/bpf/holes.bpf.h"

enum {
    MAX_HOLES_IN_UNKNOWN_STACK = 32,
    ANY_HOLES = 1 << 30,
};

/* Set before loading. */
const volatile __u32 near_top; /* STACK_NEAR_TOP */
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

__noinline int copy_within_page(__u64 time, __u64 address, __u64 size)
{
    /* A read that fails clears its whole destination, so try a single byte first. */
    if (size > RECORD_PAGE_SIZE || is_hole(address))
        return HOLE;
    if (size <= RECORD_PAGE_SIZE / 4)
        return send_piece(time, address, size, RECORD_PAGE_SIZE / 4);
    if (size <= RECORD_PAGE_SIZE / 2)
        return send_piece(time, address, size, RECORD_PAGE_SIZE / 2);
    return send_piece(time, address, size, RECORD_PAGE_SIZE);
}

struct copy_range {
    __u64 time;
    __u64 start; /* of what is left */
    __u64 end;
    __u64 holes_allowed; /* in a row */
};

/* Copies a page, or skips a run of holes. Returns whether it fitted. */
__noinline int copy_next(struct copy_range *range)
{
    if (!range)
        return false;
    __u64 start = range->start;
    __u64 next = next_page(start);
    int outcome =
        copy_within_page(range->time, start, (next < range->end ? next : range->end) - start);
    if (outcome == HOLE) {
        __u64 allowed_end = next + range->holes_allowed * RECORD_PAGE_SIZE;
        __u64 holes = (__u32)count_holes(next, allowed_end < range->end ? allowed_end : range->end);
        next = holes < range->holes_allowed ? next + holes * RECORD_PAGE_SIZE : range->end;
    }
    range->start = next;
    return outcome != RING_FULL;
}

__noinline int copy_batch(struct copy_range *range)
{
    for (__u32 page = 0; range && page < PAGES_PER_BATCH && range->start < range->end; page++) {
        if (!copy_next(range))
            return false;
    }
    return true;
}

/* Page by page, since a frame may hold pages that were never touched. Returns whether all fitted.
 */
__noinline int copy_range(__u64 time, __u64 start, __u64 end, __u64 holes_allowed)
{
    struct copy_range range = {time, start, end, holes_allowed};
    for (__u32 batch = 0; batch < max_batches() && range.start < end; batch++) {
        if (!copy_batch(&range))
            return false;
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

static long note_mapping_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end)
{
    (void)task;
    *end = mapping->vm_end;
    return 0;
}

/* A coroutine's stack may lie a few megabytes below a thread's, and what is between is no stack.
 * Before Linux 5.17, or while the mappings are changing, that cannot be told. */
static __always_inline bool is_one_stack(struct task_struct *task, __u64 pointer, __u64 top)
{
    __u64 end = top;
    if (top != task->mm->start_stack &&
        bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
        bpf_find_vma(task, pointer, note_mapping_end, &end, 0);
    return end >= top;
}

static __always_inline bool copy_user_stack(struct task_struct *task, struct record_sample *sample,
                                            __u64 pointer)
{
    __u64 time = sample->prefix.time;
    __u64 below = red_zone_size(sample->word_size);
    if (pointer - task->sas_ss_sp < task->sas_ss_size) {
        __u64 top = task->sas_ss_sp + task->sas_ss_size;
        if (!copy_range(time, pointer - below, top, ANY_HOLES))
            return false;
        pointer = find_interrupted_pointer(top, sample->word_size);
        if (!pointer)
            return true;
    }
    __u64 size = distance_to_top(task, pointer, sample->word_size);
    if (size <= max_stack && (size <= near_top || is_one_stack(task, pointer, pointer + size)))
        return copy_range(time, pointer - below, pointer + size, ANY_HOLES);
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
