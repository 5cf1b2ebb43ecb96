/* Bounds what inheriting counters costs the target. The kernel copies every event of a thread, for
 * every CPU, into each thread or process that it starts, and frees the copies at their exit. A
 * zeroed one inherits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/map.h"

struct inheritance {
    bool has_ended;
    uint64_t spent_until; /* a token bucket: when it will be full again */
    struct map listed;    /* once it has ended: the threads of the last listing, by tid */
    uint64_t next_listing;
};

/* Takes a start that inherited that many events. False once the starts have cost too much. */
bool inheritance_allows(struct inheritance *self, size_t event_count, uint64_t time);

/* How many events may exist at once, opened or inherited. Each takes memory of the kernel's. */
size_t inheritance_max_events(void);
