/* Why a process may not be read, and what the user can do about it. */
#pragma once

#include "process/windows/remote.h"

#define REFUSAL_SEE_PS "see what can be profiled: stackout ps"
#define REFUSAL_ELEVATE "run it again from a prompt that was opened with \"Run as administrator\""

struct refusal_context {
    uint32_t pid;
    const char *name;          /* NULL if no running process has that id */
    const char *their_account; /* these two are NULL if unknown */
    const char *our_account;
    enum remote_barrier barrier;
    bool we_are_elevated;
    bool we_may_debug; /* we hold SeDebugPrivilege */
};

/* Puts the cause above the failed step and the remedy below it. It calls no Windows function. */
struct error *refusal_explain(struct error *step, const struct refusal_context *context);

/* Fails, with the cause and the remedy, if the process is gone or we may not open it. A barrier
 * counts only if the engine `reads_memory`. The code is ESRCH if it is gone. */
MUST_CHECK struct error *refusal_check(uint32_t pid, bool reads_memory);
