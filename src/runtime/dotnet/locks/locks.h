/* Tells which monitor, Lock or ReaderWriterLockSlim a blocked .NET thread waits for, who owns that,
 * and whether the thread owns a lock itself.
 *
 * For debuggers, the runtime describes the first two in a record on the waiter's stack. That memory
 * may also hold the records of earlier waits, so one counts only if the runtime still lists it. */
#pragma once

#include "runtime/dotnet/core_names.h"
#include "runtime/dotnet/locks/dac_table.h"

enum {
    MAX_MANAGED_FRAMES = 128,
    MAX_LOCK_NAME = 256,
};

struct managed_frame {
    uint64_t start; /* on the stack */
    uint64_t end;
    const struct managed_code *code; /* NULL for a stub */
};

/* Start from the first two fields, which it borrows. It owns nothing. */
struct clr_locks {
    struct live_process *process;
    struct core_names *names; /* NULL in the Framework */
    /* The innermost frames of the walk at hand. Reset the count before each. */
    struct managed_frame frames[MAX_MANAGED_FRAMES];
    size_t frame_count;
    struct dac_table globals;
    char name[MAX_LOCK_NAME]; /* of the last lock described */
};

/* A frame replaces those that lie no lower, which an abandoned attempt of the walk has left. */
static inline void clr_locks_add_frame(struct clr_locks *locks, struct managed_frame frame)
{
    while (locks->frame_count && locks->frames[locks->frame_count - 1].start >= frame.start)
        locks->frame_count--;
    if (locks->frame_count < MAX_MANAGED_FRAMES)
        locks->frames[locks->frame_count++] = frame;
}

/* As a runtime's `describe_wait`. */
void clr_locks_describe(struct clr_locks *locks, const struct event *event, struct wait *wait);
