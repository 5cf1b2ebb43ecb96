/* Joins the pieces of one wait for a monitor. HotSpot's waiter wakes itself after 1 ms, 8 ms and so
 * on to retry the monitor, so only the last piece is ended by the holder. */
#pragma once

#include "analysis/waits/waits.h"

/* Moves the earlier pieces, in the items and in the timeline, to the item of the last. */
void wait_retries_join(struct waits *waits);
