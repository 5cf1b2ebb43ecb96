#include "collect/governor.h"

#include "os/os.h"

#define MIN_WINDOW_TIME (400 * MILLISECOND)
#define MAX_PERIOD SECOND
#define TARGET_SHARE 0.8 /* of the limit, so that noise does not cross it at once */

enum {
    MIN_SAMPLES = 5,
    MAX_SPEED_UP = 4,
};

uint64_t governor_update(struct governor *governor, struct governor_reading now)
{
    struct governor_reading last = governor->last;
    uint64_t elapsed = now.elapsed - last.elapsed;
    uint64_t sampled = now.sampled - last.sampled;
    if (elapsed < MIN_WINDOW_TIME || sampled < MIN_SAMPLES * governor->period)
        return 0;
    governor->last = now;
    /* Our own work runs beside the target, so it counts against a whole CPU at least. */
    governor->overhead = (double)(now.held - last.held) / (double)sampled +
                         (double)(now.own - last.own) / (double)MAX(sampled, elapsed);
    double excess = governor->overhead / governor->limit;
    if (excess <= 1 && excess > TARGET_SHARE / 2)
        return 0;
    double wanted = (double)governor->period * MAX(excess / TARGET_SHARE, 1.0 / MAX_SPEED_UP);
    uint64_t period = MAX((uint64_t)MIN(wanted, MAX_PERIOD), governor->shortest_period);
    return period == governor->period ? 0 : (governor->period = period);
}
