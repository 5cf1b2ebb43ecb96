/* Joins the pieces of one wait for a monitor or an interpreter's lock. HotSpot's waiter wakes
 * itself after 1 ms, 8 ms and so on to retry the monitor, and CPython's every 5 ms to ask for the
 * GIL. So only the last piece is ended by the holder.
 *
 * An engine that polls gives every long wait in pieces. Those of a wait that is unfinished are
 * joined too, since only its last piece has the flags and the owner. */
#pragma once

#include "analysis/waits/waits.h"

/* Moves the earlier pieces, in the items and in the timeline, to the item of the last. */
void wait_retries_join(struct waits *waits);
