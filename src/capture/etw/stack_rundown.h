/* Gets the stacks of threads that are still blocked as a session ends.
 *
 * Windows walks a stack only when its thread gets a CPU. GetThreadContext makes the thread run an
 * APC inside the kernel, after which it goes on waiting. Nothing is suspended.
 *
 * The call returns only once that thread has run, and a process cannot exit while it is in the
 * call. So a helper process makes the calls, and adds worker threads while the others are
 * blocked. */
#pragma once

#include "base/log.h"
#include "base/map.h"
#include "os/windows/api.h"

#define STACK_RUNDOWN_FLAG "--wake-threads-of"

/* Start from a zeroed one. */
struct etw_stack_rundown {
    bool has_begun;
    HANDLE process;
    uint32_t pid; /* that process's, or 0 */
    HANDLE start_now;
};

/* Each takes the recording's deadline, or 0 if it has none. No thread is asked after it. */

/* Whether the process must be started now, to be in time. */
bool etw_stack_rundown_is_due(uint64_t deadline);

/* Starts the process, unless that has been done. It waits until just before the deadline. `pids`
 * is a set. */
void etw_stack_rundown_begin(struct etw_stack_rundown *rundown, const struct map *pids,
                             uint64_t deadline, struct log *log);

/* Has the helper start at once, if it has yet to, and waits until it is done. */
void etw_stack_rundown_finish(struct etw_stack_rundown *rundown, uint64_t deadline,
                              struct log *log);

/* The helper's entry point. The arguments are the deadline and the pids, and end in NULL. Its
 * standard input is the event that makes it start at once. */
int etw_stack_rundown_main(char **arguments);
