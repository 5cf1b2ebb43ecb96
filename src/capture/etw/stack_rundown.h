/* Gets the stacks of threads that are still blocked as a session ends.
 *
 * Windows walks a stack only when its thread gets a CPU. To ask for a thread's registers gives it
 * one for a moment, inside the kernel, after which it goes on waiting. Nothing is suspended.
 *
 * The call returns only once that thread has run, and a process cannot exit while it is in one. So
 * a second process of this program asks, on one more thread whenever the others are kept waiting.
 */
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

/* Has it ask at once, if it has yet to, and waits for the answers. */
void etw_stack_rundown_finish(struct etw_stack_rundown *rundown, uint64_t deadline,
                              struct log *log);

/* That process's own side. The arguments are the deadline and the pids, and end in NULL. Its input
 * is the event that hurries it. */
int etw_stack_rundown_main(char **arguments);
