/* Samples the threads that are on a CPU of a saturated machine, and leaves each its turn.
 *
 * A thread that is suspended as it runs gives its CPU to the next in the ready queue. It then goes
 * to the back of that queue, or with a priority boost keeps the others out of it. A thread that is
 * preempted stays at the front. So the sampler visits each CPU, and holds the thread that it has
 * displaced there. That thread answers its reader, is preempted by it again, and has been resumed
 * before it comes to the suspension. */
#pragma once

#include "capture/suspend/sampled_thread.h"

/* Looks at those of the watch's candidates that are running, and empties the list. */
void pinned_sampling_run(struct suspend_sampler *sampler);
