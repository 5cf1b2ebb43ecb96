/* Wakes the sampler at a mean rate, at moments that no periodic work can fall in step with. */
#pragma once

#include "os/windows/api.h"

struct ticker {
    uint64_t interval; /* the recent mean, which a coarse timer or a long round stretches */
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

/* Waits for the next tick. False as soon as either handle is signalled. */
bool ticker_wait(struct ticker *ticker, HANDLE stop, HANDLE alarm);
