/* What the BPF program writes to its ring buffers.
 *
 * A record's size must be known when the program is verified, and a stack's is not. So a sample is
 * a header and then a run of pieces, among the records of other CPUs. The header is submitted last.
 * A reader stops at a record that is not, and so finds all the pieces once it sees the header. */
#pragma once

#include <linux/types.h>

#include "arch/bpf/saved_regs.h"
#include "capture/linux/record_file.h"

enum {
    RECORD_PAGE_SIZE = 4096,
    RECORD_MAX_PIECE_SIZE = 16 * RECORD_PAGE_SIZE,
    RECORD_MAX_RINGS = 32,
    RECORD_MAX_KERNEL_FRAMES = 127, /* PERF_MAX_STACK_DEPTH in include/uapi/linux/perf_event.h */
    RECORD_WAIT_FRAMES = 48,
    RECORD_LANES = 4,
    RECORD_MAX_PLANS = 1024,
    MAX_THREAD_TIMERS = 1024,
};

/* One program may interrupt another on the same CPU, so each sends in a lane of its own. A record's
 * lane is its time modulo RECORD_LANES. */
enum record_lane {
    LANE_TICK,
    LANE_SCHEDULER,
    LANE_RESUME,
    LANE_SWITCH_TIME,
};

enum record_kind {
    RECORD_STACK_PIECE,
    RECORD_KERNEL_FRAMES,
    RECORD_COPIED_ITEMS,
    RECORD_SAMPLE,
    RECORD_WAIT,
    RECORD_LONG_RUN,
};

enum record_purpose {
    PURPOSE_TICK,
    PURPOSE_SWITCH_TIME,
    PURPOSE_RESUMED, /* the stack for the waits that the thread has just sent */
    PURPOSE_AHEAD,   /* the stack for a wait that it may send next */
    PURPOSE_WAKER,
    PURPOSE_RATE_LIMITED_WAKER, /* it is over its rate limit, so it has no stack */
    PURPOSE_OUTSIDE_WAKER,
    PURPOSE_INTERRUPT, /* a tick that is no thread's */
};

/* Where the user stack of a wait comes from. */
enum record_source {
    SOURCE_NONE,
    SOURCE_FOLLOWS,
    SOURCE_AHEAD,
    SOURCE_BLOCKED, /* the thread is still off the CPU, and its stack is to be read from outside */
    SOURCE_EXITED,
    SOURCE_KERNEL_THREAD, /* it has no user stack */
};

/* Of a thread that has a timer of its own. */
struct thread_timer_state {
    __u64 period; /* between the ticks that are kept */
    __u64 unsent; /* the time since the last of those */
    __u64 tail;   /* half a tick, lost on average when the timer closes; added to the first tick */
};

/* See capture/bpf/plan_table.h. */
struct plan_key {
    __u64 stack_base;
    __u64 code_start;
    __u64 pid; /* 0 for any */
};

struct record_prefix {
    __u64 time; /* the same in all records of one sample */
    __u16 cpu;
    __u16 kind;
    __u32 size; /* of a piece's bytes */
};

static inline int record_is_piece(const struct record_prefix *prefix)
{
    return prefix->kind <= RECORD_COPIED_ITEMS;
}

/* A thread with a timer of its own has kept running, and has been left to its CPU's timer. */
struct record_long_run {
    struct record_prefix prefix;
    __u32 tid;
};

struct record_piece {
    struct record_prefix prefix;
    __u64 address;
    __u8 bytes[];
};

struct record_sample {
    struct record_prefix prefix;
    __u32 pid;
    __u32 tid;
    saved_regs registers;
    __u64 stack_base;
    __u64 cut_at;
    __u32 piece_count;
    __u8 word_size; /* 0 if the thread has no user code */
    __u8 purpose;
    __u8 thinning; /* the level of a tick; see capture/thinning.h */
    __u8 blocks;   /* the low bits of the thread's count of voluntary switches */
    __u64 weight;  /* nanoseconds of CPU time */
    __u64 wakeup;  /* of a waker: the id of the wakeup, as in record_times */
    char name[RECORD_NAME_SIZE];
};

/* Since the thread's last record of a wait. */
struct record_totals {
    __u64 ran;
    __u64 ready; /* with the stolen time */
    __u64 blocked;
    __u64 stolen_weight;
    __u64 missed_events;
};

/* A thread left the CPU at `since`, was blocked up to `woken`, and was ready from then on. Each
 * weight may be 0. */
struct record_times {
    __u64 since;
    __u64 woken;
    __u64 blocked;
    __u64 ready;
    __u64 blocked_weight;
    __u64 ready_weight;
    __u64 wakeup; /* the id of the wakeup, if we saw it; otherwise 0 */
    __u8 was_woken;
    __u8 is_reconstructed; /* from the scheduler's totals, since events were missed */
    __u8 is_merged;        /* and it may stand for several waits, in unknown places */
};

/* What restart_syscall resumes. */
enum record_restart {
    RESUMES_SLEEP,
    RESUMES_POLL,
    RESUMES_FUTEX,
};

/* A thread that was blocked at its registration, in a call that keeps its descriptor in memory. */
struct record_blocked {
    __u32 tid;
    __u32 word_size;
};

struct record_wait {
    struct record_prefix prefix;
    __u32 pid;
    __u32 tid;
    struct record_totals totals;
    struct record_times times;
    __u8 source;
    __u8 word_size;
    __u8 began_earlier;
    __u8 was_throttled;
    __u8 is_uninterruptible;
    __u8 is_for_disk;
    __u8 interest; /* enum record_interest; with one, the file is not that of the first argument */
    __u8 resumes;  /* enum record_restart */
    __u16 kernel_frame_count;
    __s64 call;
    __u64 arguments[3];
    char name[RECORD_NAME_SIZE];
    __u64 switches;
    /* For SOURCE_BLOCKED: */
    __u64 stack_size;
    __u64 stack_base;
    __u64 code_start;
    __u64 thread_pointer;
    saved_regs registers;
    __u64 kernel_frames[RECORD_WAIT_FRAMES];
    struct record_file file;
};

/* What list_off_cpu_threads gives. */
struct record_off_cpu {
    __u32 tid;
    __u16 word_size;
    __u16 kernel_frame_count;
    __u64 switches;
    __u64 timeslices;
    __u64 thread_pointer;
    saved_regs registers;
    __u64 kernel_frames[RECORD_WAIT_FRAMES];
};
