/* Checks whether we may trace a process, and explains why not. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Finds out without touching the process. The error is the cause and the remedy. */
MUST_CHECK struct error *ptrace_check_process(uint32_t pid);

/* For a stop that failed with that errno. `pid` is 0 for a child of ours. */
NEVER_NULL struct error *ptrace_explain(int code, uint32_t pid);
