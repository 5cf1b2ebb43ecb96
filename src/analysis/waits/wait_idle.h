/* Tells the waits of threads that have nothing to do from those that hold work up. */
#pragma once

#include "analysis/waits/wait_stacks.h"
#include "analysis/waits/waits.h"

/* Sets `idle` in each item, whose kind and function are known. */
void wait_idle_mark(struct waits *waits, struct wait_stacks *stacks);
