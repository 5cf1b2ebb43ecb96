/* Captures a thread's registers and a copy of its stack, and never suspends it for long.
 *
 * A thread that does not reply in time is not running its own code: it is ready to, or inside a
 * driver. It is resumed, and its request is left pending. It will run the request's APC before that
 * code, so the late registers belong to the stack as it is now, which is copied ahead. */
#pragma once

#include "capture/suspend/sampled_thread.h"

/* In each case but the last, the snapshot is void. */
enum stack_outcome {
    STACK_NOT_TRIED, /* the time is up, or a request of the thread's is pending, or too many are */
    STACK_PENDING,
    STACK_FAILED,
    STACK_TAKEN, /* its copy is in the sampler */
};

/* Unless `wants_stack`, that of a thread that is known to wait is not worth copying. It fails if
 * the thread is not inside `section`, unless that is 0. */
enum stack_outcome stack_capture_take(struct sampled_thread *thread,
                                      struct suspend_sampler *sampler, bool wants_stack,
                                      uint64_t section, struct snapshot *snapshot);

/* For a thread that somebody else has suspended, as a garbage collector does. */
enum stack_outcome stack_capture_take_suspended(struct sampled_thread *thread,
                                                struct suspend_sampler *sampler,
                                                struct snapshot *snapshot);

/* For a thread whose request was left pending. */
enum stack_outcome stack_capture_collect(struct sampled_thread *thread,
                                         struct suspend_sampler *sampler,
                                         struct snapshot *snapshot);
