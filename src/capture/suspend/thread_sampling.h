/* Decides when to poll one thread, and turns what a poll finds into samples. */
#pragma once

#include "capture/suspend/sampled_thread.h"

/* Samples the thread if it is running, or if `may_poll_wait` and its wait is due for a poll. On a
 * saturated machine the first only makes it a candidate. False once it has ended. */
bool thread_sampling_visit(struct sampled_thread *thread, struct suspend_sampler *sampler,
                           bool may_poll_wait);

/* `now` is the time of the visit. True if the poll shows that the thread lives. */
bool thread_sampling_poll(struct sampled_thread *thread, struct suspend_sampler *sampler,
                          bool was_running, uint64_t now);

/* Queues its unattributed time, and its exit if it has ended. Then destroys it. */
void thread_sampling_finish(struct sampled_thread *thread, struct suspend_sampler *sampler,
                            bool has_ended);
