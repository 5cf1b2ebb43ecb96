/* The time that goes with counted calls. */
#pragma once

#include "analysis/calls/call_counts.h"

/* For each stack node, whether it lies in a probe's trap or at its end. The caller frees it. */
NEVER_NULL bool *call_times_find_traps(const struct profile *profile);

/* Takes the samples that fell in a probe's trap out of the profile, and gives their cost. */
struct cost call_times_drop_traps(struct profile *profile);

/* For each function, the nanoseconds in it and below it while it was counted, without its inlined
 * copies and the traps. The marks that bound those times may follow the samples in the file, so
 * this reads it again rather than keep every sample. The caller frees the result. */
MUST_CHECK struct error *call_times_while_counted(const struct profile *profile,
                                                  const struct filter *filter,
                                                  const struct call_counts *counts,
                                                  uint64_t **times);
