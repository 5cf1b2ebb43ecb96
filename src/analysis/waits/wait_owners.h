/* Completes the waits whose lock was still held at the recording's end. A recording has only the
 * owner's thread. */
#pragma once

#include "analysis/waits/waits.h"

/* Sets `has_owner`, and gives each owner its usual name and, as the waker's stack, the place where
 * it was at the end: its own wait, or else its last CPU sample. */
void wait_owners_complete(struct waits *waits);
