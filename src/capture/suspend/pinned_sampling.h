/* Samples the threads that are on a CPU of a saturated machine, without changing the order in which
 * they run.
 *
 * A thread that is suspended as it runs gives its CPU to the next in the ready queue. It then goes
 * to the back of that queue, or with a priority boost keeps the others out of it. A thread that is
 * preempted stays at the front. So the sampler visits each CPU, and suspends the thread that it has
 * preempted there. That thread runs the APC of the request for its registers, is preempted by the
 * reader, and has been resumed before it runs the APC of the suspension. */
#pragma once

#include "capture/suspend/sampled_thread.h"

/* Polls those of the sampler's candidates that are running, and empties the list. */
void pinned_sampling_run(struct suspend_sampler *sampler);
