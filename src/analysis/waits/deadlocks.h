/* The wait-for graph at the end of a recording: each thread that is still blocked points to the
 * owner of the lock that it waits for. Results point into the `waits` that they came from. */
#pragma once

#include "analysis/waits/waits.h"

/* The owner of each wait's lock is the thread of the next wait, and the last leads to the first. */
typedef ARRAY(wait_list) deadlocks;

/* The filter does not apply. A cycle starts at its thread with the lowest id. */
deadlocks deadlocks_of(const struct waits *waits);
void deadlocks_deinit(deadlocks *cycles);

/* The wait of the thread that owns the lock, if there is an owner and it is still blocked too. */
const struct wait_item *deadlocks_wait_of_owner(const struct waits *waits,
                                                const struct wait_item *item);
