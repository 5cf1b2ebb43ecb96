/* Judges the waits that do not end. One is stuck if its thread is known to have work in hand, and
 * otherwise, unless it is idle, it has an unknown cause. */
#pragma once

#include "analysis/waits/wait_stacks.h"
#include "analysis/waits/waits.h"

/* Sets `is_lasting`, `stuck` and `is_unknown` in each item, once the idle ones are marked and the
 * pieces of a wait are joined. Evidence of work overrides `idle`. */
void wait_stuck_mark(struct waits *waits, struct wait_stacks *stacks);
