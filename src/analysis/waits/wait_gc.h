/* Finds the waits in which a thread of the program was stopped for a garbage collection.
 *
 * Where a runtime has names, they tell most. Without them, such a wait looks like one for a
 * monitor, but it begins during a pause and lasts no longer. A wait for a monitor, like a sleep,
 * must have begun before. The runtime stops threads in only a few places, so all waits whose stacks
 * agree below their innermost method are judged together. */
#pragma once

#include "analysis/gc/gc_log.h"
#include "analysis/waits/wait_stacks.h"
#include "analysis/waits/waits.h"

/* For each item, whether it is such a wait. It needs their keys and the timeline, and no kinds. The
 * caller frees the result, which is NULL if no process has a collector. */
bool *wait_gc_find(const struct waits *waits, struct wait_stacks *stacks, const struct gc_log *log);
