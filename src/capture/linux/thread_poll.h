/* Looks from outside at a thread that is off the CPU: at its call, its file and its stack. It never
 * stops the thread, so the caller must find out whether that ran meanwhile. */
#pragma once

#include "arch/registers.h"
#include "capture/linux/blocked_stack.h"
#include "capture/linux/open_files.h"
#include "model/event.h"

enum {
    SWITCH_OUT_MAX_FRAMES = 32,
};

/* How a thread left its CPU, where the kernel tells us. */
struct switch_out {
    struct registers registers; /* none is known if it does not */
    uint64_t kernel_frames[SWITCH_OUT_MAX_FRAMES];
    size_t kernel_frame_count;
};

struct thread_observation {
    uint64_t time;     /* when it was over */
    bool was_runnable; /* and so nothing else was seen */
    struct wait wait;
    struct switch_out switch_out;
    struct stack_segment segment;
    struct stack_copy stack;
    char storage[];
};

/* What looks share. A zeroed one is ready, once it has a size. */
struct thread_poller {
    size_t stack_size; /* the most bytes to copy */
    struct open_files files;
    struct blocked_stack stack;
};

void thread_poller_deinit(struct thread_poller *poller);

/* The caller frees these. They are NULL if the thread cannot be seen. */
struct thread_observation *thread_poll_blocked(struct thread_poller *poller, uint32_t tid,
                                               const struct switch_out *switch_out);
struct thread_observation *thread_poll_preempted(struct thread_poller *poller, uint32_t tid,
                                                 const struct switch_out *switch_out);

/* The result borrows from the look. */
struct event_stack thread_observation_stack(struct thread_observation *observation);
