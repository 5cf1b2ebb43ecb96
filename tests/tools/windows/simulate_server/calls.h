/* Stands in for each call of Windows that concerns threads, processes or time. It does so in this
 * program's import table, so that the engine's code is the very code that ships. */
#pragma once

#include "scheduler.h"

struct calls {
    unsigned group; /* of the target, whose mask then says nothing of the CPUs in group 0 */
    unsigned year;  /* of the version of Windows Server */
    /* The effects on the target: */
    uint64_t suspensions;
    uint64_t longest_suspension;
    uint64_t last_touch;
    uint64_t excess_resumptions;
};

extern struct calls calls;

static inline uint32_t pid_of(enum owner owner)
{
    return 0x10000 + 4 * owner;
}

void calls_install(void);

struct sim_thread *calls_start_thread(enum owner owner, unsigned(WINAPI *run)(void *),
                                      void *argument);

/* As TerminateProcess. A thread that is inside GetThreadContext ends only when that returns, and
 * the process and its handles last as long. */
void calls_end_process(enum owner owner);
bool calls_has_ended(enum owner owner);
