/* What an event counts for in a recording: its sample's kind, weight and time. */
#pragma once

#include "collect/recording_output.h"
#include "model/event.h"

/* When the time that the event stands for began. */
uint64_t event_start(const struct event *event);

/* An engine gives WAIT_RETRIES to a wait that it has not seen, for a thread that was awake at the
 * end. That is recorded only if a runtime finds the thread still trying for a lock. */
static inline bool event_is_possible_retry(const struct event *event)
{
    return event->kind == EVENT_WAIT && event->wait.details.flags & WAIT_RETRIES;
}

/* The rest are totals. A counter's event without a stack sums up the counter's whole life. */
bool event_is_true_sample(const struct event *event);

/* Whether it is sure to count for nothing, and so not worth unwinding. */
bool event_lies_in_pause(const struct pauses *pauses, const struct event *event);

/* Cuts off what came before the recording or during a pause. False if that is all of it. */
bool event_sample_place_in_time(struct sample *sample, const struct event *event,
                                const struct recording_output *output);

/* All of the event's sample but its time, thread and stacks. */
struct sample event_sample_of(const struct event *event, uint64_t period);

/* Of the wakeup that ended its wait, or 0. */
uint64_t event_wakeup_id(const struct event *event);
