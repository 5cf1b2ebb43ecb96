/* Joins the waits that the BPF program sends with their user stacks, and delivers them as events.
 * Start from the first three fields. */
#pragma once

#include "capture/bpf/plan_table.h"
#include "capture/linux/blocked_stack.h"
#include "capture/linux/open_files.h"
#include "model/event.h"
#include "runtime/plan_runner.h"

struct wait_join {
    uint64_t clock_offset;
    size_t max_stack;
    const struct plan_table *plans; /* borrowed */
    struct map threads;             /* those with a wait or a stack that lacks its other half */
    struct map earlier;             /* by thread: the wait that it was in when it was registered */
    struct open_files files;
    struct blocked_stack blocked;
    struct plan_runner runner;
    struct map early_copies; /* by thread: see wait_join_copy_early */
    uint64_t count;          /* of the waits so far */
    uint64_t negligible;     /* a last wait that is shorter, and has no stack, is left out */
};

/* Reads the call's descriptor at once, since the program did not see the wait begin. */
void wait_join_add_blocked(struct wait_join *join, const struct record_blocked *blocked);

/* `is_last` marks the state that the thread was in when the recording ended. */
void wait_join_add_wait(struct wait_join *join, const struct record_wait *wait, bool is_last,
                        struct event_sink *sink);

/* Takes a sample for PURPOSE_RESUMED or PURPOSE_AHEAD, from reassembly_add. */
void wait_join_add_stack(struct wait_join *join, const struct event *sample,
                         enum record_purpose purpose, struct event_sink *sink);

/* Takes the last waits as soon as they are listed. Their turn may come much later, so it copies the
 * stacks of the blocked threads, in case they wake before then. */
void wait_join_copy_early(struct wait_join *join, const struct record_wait *waits, size_t count);

void wait_join_deinit(struct wait_join *join);
