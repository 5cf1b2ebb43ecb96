/* When to sweep a cache of generated code, so that its size follows the code that is alive. A sweep
 * takes time in proportion to that size, so it is due when the cache has doubled, and else once a
 * minute. A zeroed schedule is due at once. */
#pragma once

#include "os/os.h"

/* An entry that no sample has needed for this long is dropped, and read again if one does. */
#define SWEEP_IDLE_TIME (300 * SECOND)

struct sweep_schedule {
    size_t due_at_count;
    uint64_t due_at_time;
};

static inline bool sweep_is_due(const struct sweep_schedule *schedule, size_t count, uint64_t now)
{
    return count >= schedule->due_at_count || now >= schedule->due_at_time;
}

static inline void sweep_note_done(struct sweep_schedule *schedule, size_t kept, uint64_t now)
{
    *schedule = (struct sweep_schedule){2 * kept + 1024, now + 60 * SECOND};
}
