/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends the registers and the live part of the user stack of the thread that is running. */
#pragma once

#include "capture/bpf/plans.bpf.h"
#include "capture/thinning.h"

enum {
    MAX_HOLES_IN_UNKNOWN_STACK = 32,
    ANY_HOLES = 1 << 30,
};

/* Set before loading. */
const volatile __u32 near_top; /* STACK_NEAR_TOP */
const volatile __u64 wake_threshold;

__u64 unknown_stack_size;
__u64 lost_samples;

/* What a tick leaves for send_sample. No tick interrupts another. */
struct tick {
    __u64 thinning;
    struct record_prefix prefix; /* from here on, a record_piece */
    __u64 address;
    __u64 kernel_frames[RECORD_MAX_KERNEL_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct tick);
} ticks SEC(".maps");

static __always_inline struct tick *this_tick(void)
{
    __u32 key = 0;
    return bpf_map_lookup_elem(&ticks, &key);
}

/* A range of the stack that is being copied. */
struct copying {
    __u64 time;
    __u64 start; /* of the readable bytes that are not sent yet */
    __u64 next;  /* where they end */
    __u64 end;
    __u64 holes_allowed; /* in a row */
    __u32 piece_count;
    __u32 is_ring_full;
};

static __always_inline bool send_piece(void *ring, const struct copying *copying, __u64 size,
                                       __u64 room)
{
    struct record_piece *piece = bpf_ringbuf_reserve(ring, sizeof(*piece) + room, 0);
    if (!piece)
        return false;
    bool failed = bpf_probe_read_user(piece->bytes, size, (void *)copying->start) != 0;
    piece->prefix = prefix_of(copying->time, RECORD_STACK_PIECE, failed ? 0 : size);
    piece->address = copying->start;
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return true;
}

__noinline int send_readable_bytes(struct copying *copying)
{
    void *ring = this_ring();
    __u64 size = copying ? copying->next - copying->start : 0;
    if (!ring || !size)
        return 0;
    /* A record's size must be a constant. These waste at most a third of a large one. */
    bool is_sent = false;
#pragma clang loop unroll(full)
    for (__u64 room = 1024; room <= RECORD_MAX_PIECE_SIZE; room *= 2) {
        if (size <= room) {
            is_sent = send_piece(ring, copying, size, room);
            break;
        }
        if (room < RECORD_MAX_PIECE_SIZE && size <= room + room / 2) {
            is_sent = send_piece(ring, copying, size, room + room / 2);
            break;
        }
    }
    copying->piece_count++;
    copying->is_ring_full |= !is_sent;
    copying->start = copying->next;
    return 0;
}

/* Takes a page, or skips a run of holes. It tries each page, since a frame may hold some that were
 * never touched, and a read that fails clears its whole destination. Returns whether to go on. */
__noinline int take_next_page(struct copying *copying)
{
    if (!copying)
        return false;
    __u64 end = copying->end;
    __u64 next = next_page(copying->next);
    if (is_hole(copying->next)) {
        send_readable_bytes(copying);
        __u64 allowed_end = next + copying->holes_allowed * RECORD_PAGE_SIZE;
        __u64 holes = (__u32)count_holes(next, allowed_end < end ? allowed_end : end);
        next = holes < copying->holes_allowed ? next + holes * RECORD_PAGE_SIZE : end;
        copying->start = next;
    } else {
        next = next < end ? next : end;
        if (next - copying->start > RECORD_MAX_PIECE_SIZE)
            send_readable_bytes(copying);
    }
    copying->next = next;
    return next < end && !copying->is_ring_full;
}

__noinline int take_next_batch(struct copying *copying)
{
    for (__u32 page = 0; page < PAGES_PER_BATCH; page++) {
        if (!take_next_page(copying))
            return false;
    }
    return true;
}

/* The range must be no longer than about max_stack: the loops' own bounds multiply to seconds. One
 * that ends in the kernel's half of the address space is no stack, and its pages could wrap. */
__noinline int copy_range(struct copying *copying, __u64 start, __u64 end, __u64 holes_allowed)
{
    if (!copying || start >= end || (__s64)end < 0)
        return 0;
    copying->start = copying->next = start;
    copying->end = end;
    copying->holes_allowed = holes_allowed;
    for (__u32 batch = 0; batch < max_batches(); batch++) {
        if (!take_next_batch(copying))
            break;
    }
    return send_readable_bytes(copying);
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

/* `known_top` comes from the process's plan, or is 0. */
static __always_inline void copy_user_stack(struct task_struct *task, struct record_sample *sample,
                                            struct copying *copying, __u64 pointer, __u64 known_top)
{
    __u64 below = red_zone_size(sample->word_size);
    __u64 top = task->sas_ss_sp + task->sas_ss_size;
    if (pointer - task->sas_ss_sp < task->sas_ss_size && top - pointer <= max_stack) {
        copy_range(copying, pointer - below, top, ANY_HOLES);
        pointer = find_interrupted_pointer(top, sample->word_size);
        if (!pointer)
            return;
    }
    bool is_known = known_top - pointer <= max_stack;
    __u64 size = is_known ? known_top - pointer : distance_to_top(task, pointer, sample->word_size);
    if (size <= max_stack &&
        (is_known || size <= near_top || is_one_stack(task, pointer, pointer + size))) {
        copy_range(copying, pointer - below, pointer + size, ANY_HOLES);
        return;
    }
    /* A coroutine's stack, or one that is deeper than the limit. */
    sample->cut_at = pointer + unknown_stack_size;
    copy_range(copying, pointer - below, sample->cut_at, MAX_HOLES_IN_UNKNOWN_STACK);
}

static __always_inline void
describe_user_code(struct task_struct *task, struct record_sample *sample, struct copying *copying)
{
    /* A thread that is exiting has no memory, and halfway through an exec it has no program. */
    if (!task->mm || !task->mm->start_code)
        return;
    saved_regs *user = &sample->registers;
    bpf_probe_read_kernel(user, sizeof(*user), (void *)bpf_task_pt_regs(task));
    /* A probed instruction is stepped in a copy, on a page that no unwind table describes. */
    struct uprobe_task *step = bpf_core_field_exists(task->utask) ? task->utask : NULL;
    if (step && step->xol_vaddr && SAVED_IP(user) - step->xol_vaddr <= MAX_INSTRUCTION_SIZE)
        SAVED_IP(user) += step->vaddr - step->xol_vaddr;
    sample->word_size = regs_word_size(user);
    sample->stack_base = task->mm->start_stack;
    const struct lane_run *lane = follow_plan(task, sample);
    if (lane) {
        copying->piece_count += lane->piece_count;
        copying->is_ring_full |= lane->is_ring_full;
    }
    copy_user_stack(task, sample, copying,
                    sample->word_size == 4 ? (__u32)SAVED_SP(user) : SAVED_SP(user),
                    lane ? lane->run.stack_top : 0);
}

/* Waking the reader costs an interrupt, so it is left to its own timer until the ring fills. */
static __always_inline __u64 wakeup_flag(void *ring)
{
    bool is_filling = ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > wake_threshold;
    return is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline void describe_tick(void *ring, struct record_sample *sample,
                                          struct copying *copying)
{
    struct tick *tick = this_tick();
    if (!tick)
        return;
    sample->thinning = tick->thinning;
    sample->blocks = bpf_get_current_task_btf()->nvcsw;
    __u64 size = tick->prefix.size;
    if (!size || size > sizeof(tick->kernel_frames))
        return;
    tick->prefix.time = copying->time;
    copying->piece_count++;
    copying->is_ring_full =
        bpf_ringbuf_output(ring, &tick->prefix, sizeof(struct record_piece) + size,
                           BPF_RB_NO_WAKEUP) != 0;
}

/* From PURPOSE_RATE_LIMITED_WAKER on, it sends only the ids and the name. */
__noinline int send_sample(__u64 time, __u64 purpose, __u64 weight, __u64 wakeup)
{
    void *ring = this_ring();
    struct record_sample *sample = ring ? bpf_ringbuf_reserve(ring, sizeof(*sample), 0) : NULL;
    if (!sample) {
        __sync_fetch_and_add(&lost_samples, 1);
        return 0;
    }
    struct task_struct *task = bpf_get_current_task_btf();
    *sample = (struct record_sample){
        .prefix = prefix_of(time, RECORD_SAMPLE, 0),
        .pid = process_id(task),
        .tid = thread_id(task),
        .purpose = purpose,
        .weight = weight,
        .wakeup = wakeup,
    };
    bpf_get_current_comm(sample->name, sizeof(sample->name));
    struct copying copying = {.time = time};
    if (purpose == PURPOSE_TICK || purpose == PURPOSE_INTERRUPT)
        describe_tick(ring, sample, &copying);
    if (purpose < PURPOSE_RATE_LIMITED_WAKER)
        describe_user_code(task, sample, &copying);
    sample->piece_count = copying.piece_count;
    if (copying.is_ring_full) {
        __sync_fetch_and_add(&lost_samples, 1);
        bpf_ringbuf_discard(sample, BPF_RB_FORCE_WAKEUP);
    } else {
        bpf_ringbuf_submit(sample, wakeup_flag(ring));
    }
    return 0;
}

static __always_inline void send_current(__u64 time, enum record_purpose purpose, __u64 wakeup)
{
    send_sample(time, purpose, 0, wakeup);
}
