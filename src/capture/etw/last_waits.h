/* ETW does not say what a thread waits for. So this asks each of the target's threads as the
 * session ends, without stopping any, and adds the answer to its unfinished wait. A zeroed one is
 * empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "model/event.h"

struct etw_last_waits {
    ARRAY(struct etw_last_wait) threads;
    struct map numbers; /* by (pid, tid), from 1 */
};

/* Call it just before the session stops. `pids` is a set. */
void etw_last_waits_read(struct etw_last_waits *waits, const struct map *pids);

/* Takes an unfinished wait. */
void etw_last_waits_describe(const struct etw_last_waits *waits, struct event *event);

void etw_last_waits_deinit(struct etw_last_waits *waits);
