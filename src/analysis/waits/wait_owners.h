/* Completes the waits whose lock was still held at the recording's end. A recording has only the
 * owner's thread. */
#pragma once

#include "analysis/waits/waits.h"

/* Sets `has_owner`, and gives each owner its usual name and, as the waker's stack, the place where
 * it was at the end: its own wait, or else its last CPU sample. */
void wait_owners_complete(struct waits *waits);

/* The wait that the lock's owner was in at the end, or NULL. One for a CPU counts only with a whole
 * stack, which is missing if the thread ran before that could be read. */
const struct wait_item *wait_owners_wait(const struct waits *waits, const struct wait_item *item);
