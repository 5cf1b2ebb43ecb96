/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the end of a run of untouched pages in a stack. Reading such a page takes a fault, which
 * costs about a microsecond, and each thread of Ruby 3.1 has 250 of them in one frame. So long runs
 * are cached. A run that is out of date can cut a stack, but cannot change a frame. */
#pragma once

#include "capture/bpf/members.bpf.h"

enum {
    MIN_CACHED_HOLES = 8,
    /* What a run may cost for each sample, on average, while its thread keeps taking faults.
     * Otherwise it is one, since only another thread can have touched the run. */
    HOLES_PER_SAMPLE = 4,
    /* The verifier follows each turn of a loop, so a long loop is made of two short ones. */
    PAGES_PER_BATCH = 32,
};

/* Set before loading. */
const volatile __u32 max_stack;

struct hole_key {
    __u64 tid;
    __u64 start;
};

struct hole_run {
    __u64 end;
    __u64 faults; /* the thread's count; while that stands still, it has touched no new page */
    __s64 unpaid; /* of its holes; at 0 it is counted again */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, struct hole_key);
    __type(value, struct hole_run);
} hole_runs SEC(".maps");

static __always_inline bool is_hole(__u64 address)
{
    __u8 byte;
    return bpf_probe_read_user(&byte, 1, (void *)address) != 0;
}

static __always_inline __u64 next_page(__u64 address)
{
    return (address | (RECORD_PAGE_SIZE - 1)) + 1;
}

/* Enough for max_stack bytes that start and end inside a page. */
static __always_inline __u32 max_batches(void)
{
    return max_stack / RECORD_PAGE_SIZE / PAGES_PER_BATCH + 2;
}

/* Functions that are not static are verified once, however many times they are called. */
__noinline int count_holes_in_batch(__u64 start, __u64 end)
{
    int count = 0;
    for (; count < PAGES_PER_BATCH && start < end && is_hole(start); count++)
        start += RECORD_PAGE_SIZE;
    return count;
}

/* How many pages in a row are holes, from `start` to about `end`. */
__noinline int count_holes(__u64 start, __u64 end)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct hole_key key = {(__u32)task->pid, start};
    struct hole_run run = {start, task->min_flt + task->maj_flt, 0};
    struct hole_run *known = bpf_map_lookup_elem(&hole_runs, &key);
    if (known && known->unpaid > 0) {
        known->unpaid -= known->faults == run.faults ? 1 : HOLES_PER_SAMPLE;
        return (int)((known->end - start) / RECORD_PAGE_SIZE);
    }
    for (__u32 batch = 0; batch < max_batches(); batch++) {
        __u32 count = (__u32)count_holes_in_batch(run.end, end);
        run.end += (__u64)count * RECORD_PAGE_SIZE;
        if (count != PAGES_PER_BATCH)
            break;
    }
    __u64 holes = (run.end - start) / RECORD_PAGE_SIZE;
    run.unpaid = (__s64)holes;
    if (known || holes >= MIN_CACHED_HOLES)
        bpf_map_update_elem(&hole_runs, &key, &run, BPF_ANY);
    return (int)holes;
}
