/* Wakes the sampler at a mean rate, with jitter, so that it does not align with periodic work. */
#pragma once

#include "os/windows/api.h"

struct ticker {
    uint64_t interval; /* the recent mean, which a coarse timer or a long tick lengthens */
    uint64_t period;
    uint64_t due;
    uint64_t last;
    HANDLE timer;
    UINT(WINAPI *end_period)(UINT milliseconds);
};

MUST_CHECK struct error *ticker_init(struct ticker *ticker, uint64_t period);

/* Accepts a zeroed one. */
void ticker_deinit(struct ticker *ticker);

/* The period, or the interval if that is longer by more than its random variation. */
static inline uint64_t ticker_present_period(const struct ticker *ticker)
{
    return ticker->interval > ticker->period / 4 * 5 ? ticker->interval : ticker->period;
}

/* Between ticks, the timer can limit waits that are too short for Windows' own timeouts. The second
 * is false once the time is up, unless the event is set. */
void ticker_set_timer(struct ticker *ticker, uint64_t duration);
bool ticker_wait_for(struct ticker *ticker, HANDLE event);

/* Gives up the CPU for the shortest time that the timer can measure. */
void ticker_yield(struct ticker *ticker);

/* Waits for the next tick, which comes by the deadline. False as soon as either handle is
 * signalled. */
bool ticker_wait(struct ticker *ticker, uint64_t deadline, HANDLE stop, HANDLE alarm);
