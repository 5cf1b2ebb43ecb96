/* What the looks at one thread yield in the analysis of waits. */
#pragma once

#include "capture/suspend/sampled_thread.h"

/* Whether it is to be looked at even though its clock does not ask for that. `has_run` says that
 * the clock has moved since the last call. */
bool wait_sampling_is_due(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          bool has_run, uint64_t now);

/* Queues the samples of the time since the last look. It may look at a lock's owner too. */
void wait_sampling_add(struct sampled_thread *thread, struct suspend_sampler *sampler,
                       const struct observation *observation);

/* Queues the rest of its life until `end`. Its CPU time has been paid. */
void wait_sampling_close(struct sampled_thread *thread, struct suspend_sampler *sampler,
                         uint64_t end, bool has_ended);
