/* Varies the period of a timer, so that periodic work cannot stay in step with it.
 *
 * The periods cover a range of three to one, in which work of any period is sampled at all of its
 * phases. They follow the golden-ratio sequence, which fills that range more evenly than chance
 * would. */
#pragma once

#include <math.h>

#include "base/map.h"
#include "os/os.h"

enum {
    /* A change restarts the timer, and so loses half a period. This many ticks make that small. */
    TICKS_PER_PERIOD_CHANGE = 40,
};

struct timer_periods {
    uint64_t position; /* a fraction of 2 to the 64th */
};

static inline struct timer_periods timer_periods_start(uint64_t salt)
{
    return (struct timer_periods){map_mix(map_mix(os_monotonic_time()) + salt)};
}

/* The mean rate of the results is that of the nominal period. */
static inline uint64_t timer_periods_next(struct timer_periods *periods, uint64_t nominal)
{
    periods->position += 0x9e3779b97f4a7c15ULL;
    double period = (double)nominal * log(3) * (0.5 + (double)periods->position / 0x1p64);
    /* Whole microseconds take less room in a recording. */
    return (uint64_t)llround(period / MICROSECOND) * MICROSECOND;
}
