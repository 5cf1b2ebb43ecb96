/* The waits analysis of the perf engine. The kernel's switch records time each thread's states.
 * Every few milliseconds we poll the threads that have begun to wait since, for their stacks. */
#pragma once

#include "capture/perf/perf_sample.h"
#include "capture/source.h"

struct perf_waits;

/* It borrows the options. `sees_kernel` says that switches will be sampled. */
struct perf_waits *perf_waits_create(const struct source_options *options, bool sees_kernel);

/* Accepts NULL. */
void perf_waits_destroy(struct perf_waits *waits);

/* Makes the event sample each thread's registers and kernel frames as it leaves a CPU, with no copy
 * of the stack. It needs the right to see the kernel. */
void perf_waits_request_switch_samples(struct perf_event_attr *attributes);

/* Whether some CPU switches so often that sampling each switch costs too much. */
bool perf_waits_switches_often(const struct perf_waits *waits);

/* Adds the process's threads, whose switches have been recorded since that time. */
void perf_waits_add_process(struct perf_waits *waits, uint32_t pid, uint64_t since);

/* Each record goes to one of these first, and only then on to the sink. */
void perf_waits_on_switch(struct perf_waits *waits, const struct perf_record *record,
                          struct event_sink *sink);
void perf_waits_on_sample(struct perf_waits *waits, const struct perf_sample *sample, int cpu,
                          struct event_sink *sink);
void perf_waits_on_history(struct perf_waits *waits, const struct event *event, int cpu,
                           struct event_sink *sink);

/* Polls some threads if that is due, and returns when it next is. Deliver all records first. */
uint64_t perf_waits_poll(struct perf_waits *waits, size_t stack_size);

/* Reports the time of unobserved waits that is still pending. */
void perf_waits_flush(struct perf_waits *waits, struct event_sink *sink);

/* Polls all remaining threads, and fixes the end time. Call it while switches are still
 * recorded. */
void perf_waits_stop(struct perf_waits *waits);

/* Reports what is still open, once the last records are delivered. */
void perf_waits_finish(struct perf_waits *waits, struct event_sink *sink);
