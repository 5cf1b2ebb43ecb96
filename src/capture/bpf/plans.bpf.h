/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows the copy plan of the running thread's process, and sends the items as pieces of its
 * sample. */
#pragma once

#include "capture/bpf/holes.bpf.h"
#include "capture/bpf/rings.bpf.h"
#include "capture/thinning.h"
#include "runtime/plan_steps.h"

enum {
    /* The verifier follows each pass of a loop, so a long loop is made of three short ones. */
    BATCH_SIZE = 32,
    /* Nanoseconds. What runs take beyond this much each is kept to one part in that many of a CPU's
     * time: ticks are thinned by one level for each so much of it that is yet to be made up for. */
    FREE_RUN_TIME = 50000,
    RUN_COST_RATIO = 50,
    DEBT_PER_LEVEL = 1000000,
    MAX_ROUND_TIME = 200 * BATCH_SIZE * BATCH_SIZE,
};

_Static_assert(BATCH_SIZE *BATCH_SIZE *BATCH_SIZE == PLAN_MAX_TURNS, "");

bool has_plans;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, RECORD_MAX_PLANS);
    __type(key, struct plan_key);
    __type(value, struct copy_plan);
} plans SEC(".maps");

struct word_key {
    __u64 tid;
    __u64 key;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, struct word_key);
    __type(value, __u64);
} remembered_words SEC(".maps");

struct lane_run {
    struct plan_run run;
    __u32 piece_count;
    __u32 is_ring_full;
    __u64 debt_free_at; /* when its long runs will have been made up for */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, RECORD_LANES);
    __type(key, __u32);
    __type(value, struct lane_run);
} lane_runs SEC(".maps");

_Static_assert(sizeof(struct record_piece) == sizeof(((struct plan_run *)0)->preamble), "");

PLAN_INLINE bool plan_read(struct plan_run *run, uint64_t address, void *into, uint32_t size)
{
    (void)run;
    return bpf_probe_read_user(into, size, (void *)address) == 0;
}

__noinline int send_items(struct lane_run *lane)
{
    void *ring = this_ring();
    if (!lane || !ring)
        return 0;
    struct record_piece *piece = (void *)lane->run.preamble;
    __u64 size = plan_at_most(lane->run.used, sizeof(lane->run.items));
    piece->prefix.size = size;
    lane->piece_count++;
    if (bpf_ringbuf_output(ring, piece, sizeof(*piece) + size, BPF_RB_NO_WAKEUP) != 0) {
        lane->is_ring_full = true;
        lane->run.room = -1;
    }
    return 0;
}

PLAN_INLINE void plan_drop_pages(struct plan_run *run)
{
    (void)run;
}

PLAN_INLINE void plan_send_items(struct plan_run *run)
{
    send_items((struct lane_run *)run);
}

PLAN_INLINE uint64_t plan_recall_word(struct plan_run *run, uint64_t key)
{
    (void)run;
    struct word_key place = {(__u32)bpf_get_current_pid_tgid(), key};
    __u64 *word = bpf_map_lookup_elem(&remembered_words, &place);
    return word ? *word : 0;
}

PLAN_INLINE void plan_remember_word(struct plan_run *run, uint64_t key, uint64_t word)
{
    (void)run;
    struct word_key place = {(__u32)bpf_get_current_pid_tgid(), key};
    bpf_map_update_elem(&remembered_words, &place, &word, BPF_ANY);
}

/* These return whether to go on. */

__noinline int take_turn(struct lane_run *lane, const struct copy_plan *plan)
{
    return lane && plan && plan_run_turn(&lane->run, plan);
}

__noinline int take_turns(struct lane_run *lane, const struct copy_plan *plan)
{
    for (__u32 turn = 0; turn < BATCH_SIZE; turn++) {
        if (!take_turn(lane, plan))
            return false;
    }
    return true;
}

__noinline int take_batches(struct lane_run *lane, const struct copy_plan *plan)
{
    for (__u32 batch = 0; batch < BATCH_SIZE; batch++) {
        if (!take_turns(lane, plan))
            return false;
    }
    return true;
}

static __always_inline const struct copy_plan *plan_of(struct task_struct *task, __u32 pid)
{
    struct plan_key key = {task->mm->start_stack, task->mm->start_code, pid};
    const struct copy_plan *plan = bpf_map_lookup_elem(&plans, &key);
    key.pid = 0;
    return plan ?: bpf_map_lookup_elem(&plans, &key);
}

/* A stack of thousands of frames takes a millisecond to copy, which can be all of a thread's time.
 * The level goes by earlier ticks alone, so the shares stay true. */
static __always_inline __u32 thinning_level_for_plans(void)
{
    __u32 key = LANE_TICK;
    const struct lane_run *lane = has_plans ? bpf_map_lookup_elem(&lane_runs, &key) : NULL;
    __u64 now = lane ? bpf_ktime_get_ns() : 0;
    if (!lane || lane->debt_free_at <= now)
        return 0;
    __u64 level = (lane->debt_free_at - now) / RUN_COST_RATIO / DEBT_PER_LEVEL;
    return level < THINNING_MAX_LEVEL ? level : THINNING_MAX_LEVEL;
}

/* The hypervisor may have interrupted the run, so it is charged no more than its rounds explain. */
static __always_inline void charge_run(struct lane_run *lane, __u64 began, __u64 rounds)
{
    __u64 now = bpf_ktime_get_ns();
    if (now - began <= FREE_RUN_TIME)
        return;
    __u64 cost = now - began - FREE_RUN_TIME;
    __u64 explained = (rounds + 1) * MAX_ROUND_TIME;
    cost = cost < explained ? cost : explained;
    __u64 due = (lane->debt_free_at > now ? lane->debt_free_at : now) + cost * RUN_COST_RATIO;
    __u64 limit = now + (THINNING_MAX_LEVEL + 1ULL) * DEBT_PER_LEVEL * RUN_COST_RATIO;
    lane->debt_free_at = due < limit ? due : limit;
}

/* NULL if the process has no plan. The sample has its registers already. */
static __always_inline const struct lane_run *follow_plan(struct task_struct *task,
                                                          const struct record_sample *sample)
{
    const struct copy_plan *plan = has_plans ? plan_of(task, sample->pid) : NULL;
    __u32 key = sample->prefix.time % RECORD_LANES;
    struct lane_run *lane = plan ? bpf_map_lookup_elem(&lane_runs, &key) : NULL;
    if (!lane)
        return NULL;
    struct plan_run *run = &lane->run;
    *(struct record_piece *)run->preamble =
        (struct record_piece){prefix_of(sample->prefix.time, RECORD_COPIED_ITEMS, 0), 0};
    regs_list_values(&sample->registers, sample->word_size, run->registers);
    run->thread_pointer = thread_pointer(&task->thread, sample->word_size);
    run->stack_base = sample->stack_base;
    run->room = max_stack;
    lane->piece_count = lane->is_ring_full = 0;
    __u64 began = bpf_ktime_get_ns();
    plan_run_begin(run);
    __u32 rounds = 0;
    while (rounds < BATCH_SIZE && take_batches(lane, plan))
        rounds++;
    plan_run_end(run, plan);
    charge_run(lane, began, rounds);
    return lane;
}
