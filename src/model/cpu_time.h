/* How far a CPU time from samples and the system's own count of it can differ by chance. */
#pragma once

#include <math.h>

#include "os/os.h"

/* By default. Windows charges each tick whole to the thread that it finds. */
#define WINDOWS_CLOCK_TICK (15625 * MICROSECOND)

/* Four standard errors of a Poisson count, which varies more than a timer's ticks do, and the
 * scheduler tick by which Linux's count for a running thread can lag. `step` is the sampling period
 * or the tick of the system's count, whichever is longer. */
static inline double cpu_time_max_error(uint64_t time, uint64_t step)
{
    return 4 * sqrt((double)time * (double)step) + 10 * MILLISECOND;
}
