/* Reads the state of a thread that is off the CPU, through /proc: its system call, the file that it
 * waits on, and its stack. It never stops the thread, so the caller must check whether the thread
 * ran meanwhile. */
#pragma once

#include "arch/registers.h"
#include "base/array.h"
#include "capture/linux/blocked_stack.h"
#include "capture/linux/open_files.h"
#include "model/event.h"
#include "runtime/plan_runner.h"

enum {
    SWITCH_OUT_MAX_FRAMES = 32,
};

/* A thread's state as it left its CPU, from a perf sample of that switch. */
struct switch_out {
    struct registers registers; /* none is known without such a sample */
    uint64_t kernel_frames[SWITCH_OUT_MAX_FRAMES];
    size_t kernel_frame_count;
    uint64_t thread_pointer; /* 0 if it is to be searched for */
};

/* The same from the kernel's own structures, with the thread's counts at that time. */
struct off_cpu_thread {
    uint32_t tid;
    uint64_t switches;   /* as proc_blocked_switches gives them */
    uint64_t timeslices; /* as in struct schedstat; 0 if unknown */
    struct switch_out switch_out;
};

struct off_cpu_threads {
    ARRAY(struct off_cpu_thread) all;
};

struct thread_observation {
    uint64_t time;     /* when the poll ended */
    bool was_runnable; /* and so nothing else was seen */
    struct wait wait;
    struct switch_out switch_out;
    struct stack_segment segment;
    struct stack_copy stack;
    struct cursor copied;
    char storage[];
};

/* Buffers and caches that polls reuse. Set the two sizes, and zero the rest. */
struct thread_poller {
    size_t stack_size;            /* the bytes to copy of a stack whose top is unknown */
    size_t max_stack;             /* the most to copy of another; with 0, no top is looked for */
    const struct copy_plan *plan; /* to follow in the next poll, or NULL; borrowed */
    struct plan_runner runner;
    struct open_files files;
    struct blocked_stack stack;
};

void thread_poller_deinit(struct thread_poller *poller);

/* The caller frees these. They are NULL if the thread cannot be seen. */
struct thread_observation *thread_poll_blocked(struct thread_poller *poller, uint32_t tid,
                                               const struct switch_out *switch_out);
struct thread_observation *thread_poll_preempted(struct thread_poller *poller, uint32_t tid,
                                                 const struct switch_out *switch_out);

/* The result borrows from the observation. */
struct event_stack thread_observation_stack(struct thread_observation *observation);
