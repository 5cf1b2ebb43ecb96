/* Gives a timer of its own to each thread that mostly sleeps.
 *
 * A CPU's timer misses such threads. The kernel lets a timeout end late, by 0.1% of its length for
 * poll (select_estimate_accuracy in fs/select.c), and ends it at any timer interrupt in that slack.
 * So the thread wakes on our own tick, and is asleep again before the next. A thread's timer runs
 * only while the thread does, and cannot wake it.
 *
 * It is reprogrammed at every context switch, which in a VM is costly. So it is in a group with a
 * counter of switches, whose overflow stops both. That holds even while stackout is stopped. */
#pragma once

#include "capture/bpf/loader.h"
#include "capture/perf/timer_period.h"

struct thread_timers {
    struct sampler_bpf *sampler; /* borrowed */
    size_t max_count;
    struct map timers; /* by tid */
    struct timer_periods periods;
};

void thread_timers_init(struct thread_timers *self, struct sampler_bpf *sampler);

/* Opens, renews and closes timers. Their samples stand for `period` each. */
void thread_timers_adapt(struct thread_timers *self, const struct cpu_usage *usage,
                         uint64_t period);

/* These close all timers, or one. The CPUs' timers sample those threads until the next
 * thread_timers_adapt. */
void thread_timers_close(struct thread_timers *self);
void thread_timers_close_one(struct thread_timers *self, uint32_t tid);
