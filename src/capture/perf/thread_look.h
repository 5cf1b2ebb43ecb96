/* Looks from outside at a thread that is off the CPU: at its call, its file and its stack. It never
 * stops the thread, so the caller must find out whether that ran meanwhile. */
#pragma once

#include "arch/registers.h"
#include "capture/linux/blocked_stack.h"
#include "capture/linux/open_files.h"
#include "model/event.h"

enum {
    DEPARTURE_MAX_FRAMES = 32,
};

/* How a thread left its CPU, where the kernel tells us. */
struct departure {
    struct registers registers; /* none is known if it does not */
    uint64_t kernel_frames[DEPARTURE_MAX_FRAMES];
    size_t kernel_frame_count;
};

struct thread_look {
    uint64_t time;     /* when it was over */
    bool was_runnable; /* and so nothing else was seen */
    struct wait wait;
    struct departure departure;
    struct stack_segment segment;
    struct stack_copy stack;
    char storage[];
};

/* What looks share. A zeroed one is ready, once it has a size. */
struct thread_looker {
    size_t stack_size; /* the most bytes to copy */
    struct open_files files;
    struct blocked_stack stack;
};

void thread_looker_deinit(struct thread_looker *looker);

/* The caller frees these. They are NULL if the thread cannot be seen. */
struct thread_look *thread_look_at_blocked(struct thread_looker *looker, uint32_t tid,
                                           const struct departure *departure);
struct thread_look *thread_look_at_preempted(struct thread_looker *looker, uint32_t tid,
                                             const struct departure *departure);

/* The result borrows from the look. */
struct event_stack thread_look_stack(struct thread_look *look);
