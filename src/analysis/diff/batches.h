/* One side of a comparison: the samples of a recording, in batches that are its bins of time. How a
 * function's time varies between the batches estimates its noise (the method of batch means). */
#pragma once

#include "analysis/table/time_bins.h"
#include "analysis/waits/waits.h"

enum {
    DIFF_MAX_BATCHES = TIME_BINS_MAX,
};

enum diff_side {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES,
};

/* Keeps only the profile's threads, and drops the idle ones of `waits` unless that is NULL. */
void diff_batches_select(struct time_bins *batches, const struct profile *profile,
                         const struct waits *waits);
