/* Starts a helper process that can outlive this one. */
#pragma once

#include "os/windows/api.h"

struct helper_process_plan {
    const char *role; /* for messages */
    const char *program;
    const char *line;
    HANDLE input; /* an inheritable handle, or NULL */
};

struct helper_process {
    HANDLE process; /* the caller closes it */
    uint32_t pid;
    bool is_in_our_job; /* so ending that job ends it too */
};

/* It has no console, and inherits no handle but its input, so that it keeps none of our pipes open.
 */
MUST_CHECK struct error *helper_process_start(const struct helper_process_plan *plan,
                                              struct helper_process *helper);
