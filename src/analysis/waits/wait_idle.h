/* Finds the waits of threads that are known to have nothing to do. How long a wait lasts is no
 * evidence of that. */
#pragma once

#include "analysis/waits/wait_stacks.h"
#include "analysis/waits/waits.h"

/* Sets `idle` in each item, whose kind and function are known. */
void wait_idle_mark(struct waits *waits, struct wait_stacks *stacks);

/* Whether a thread with nothing to do could be in a wait of this kind, outside any known loop. */
static inline bool wait_idle_is_possible(enum wait_kind kind)
{
    return kind == WAIT_CONDITION || kind == WAIT_SLEEP || kind == WAIT_PIPE || kind == WAIT_OTHER;
}
