/* Recognises the functions which show that a thread has work in hand: a request, or a pool's task.
 * The rules for native code are here, and each runtime's descriptor adds its own. */
#pragma once

#include "analysis/catalog.h"

enum work_role {
    WORK_HANDLES_REQUEST = 1 << 0,   /* all that it calls is done for a client's request */
    WORK_RUNS_POOL = 1 << 1,         /* it is the loop of a known pool's worker */
    WORK_RUNS_TASK = 1 << 2,         /* its name says that it runs one task */
    WORK_AWAITS = 1 << 3,            /* its name says that it waits for a result */
    WORK_SERVES_CONNECTION = 1 << 4, /* it has a thread for each connection, so is in no pool */
    WORK_IS_OF_POOL = 1 << 5,        /* its name says that it belongs to a pool of threads */
};

/* A set of enum work_role. */
unsigned work_rule_roles(const struct function *function);
