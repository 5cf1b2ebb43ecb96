/* How much a function's time differs between two runs for no fault of its own.
 *
 * A busy neighbour, a cold cache or another layout in memory slows some code more than other code,
 * for a whole run, so no recording's batches show it. It does show as scatter among the hot
 * functions, most of which a change to the program leaves alone. */
#pragma once

#include "analysis/diff/noise.h"

/* The reference's `drift`, which is not read. */
double diff_drift_estimate(const struct diff_reference *reference,
                           const struct diff_totals *totals);
