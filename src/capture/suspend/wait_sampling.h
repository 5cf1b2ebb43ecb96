/* Turns the polls of one thread into wait samples, with their locks and holders. */
#pragma once

#include "capture/suspend/sampled_thread.h"

/* Whether a poll is due even though it has used no CPU time. `has_run` says that its clock has
 * moved since the last call. */
bool wait_sampling_is_due(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          bool has_run, uint64_t now);

/* Queues the samples of the time since the last poll. It may poll a lock's owner too. */
void wait_sampling_add(struct sampled_thread *thread, struct suspend_sampler *sampler,
                       const struct observation *observation);

/* Queues the rest of its life until `end`. Its CPU time has been reported. */
void wait_sampling_close(struct sampled_thread *thread, struct suspend_sampler *sampler,
                         uint64_t end, bool has_ended);
