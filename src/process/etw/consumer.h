/* Receives a real-time session's records on a thread of its own, and queues them for one reader.
 * While the queue is full the thread waits, and Windows counts whatever it then has to drop. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "format/etl/events/etw_decoder.h"
#include "process/etw/calls.h"

struct etw_consumer;

/* Borrows `calls`. */
MUST_CHECK struct error *etw_consumer_create(const struct etw_calls *calls, const wchar_t *session,
                                             struct etw_consumer **consumer);

/* Accepts NULL. Stop the session first. */
void etw_consumer_destroy(struct etw_consumer *self);

/* Waits until many records are queued or the time is up, and appends them all to `batch`. False if
 * no more will come; `status` is then an error, or success if the session was stopped. */
bool etw_consumer_take(struct etw_consumer *consumer, uint64_t timeout, struct buffer *batch,
                       ULONG *status);

/* Lifts the queue's limit. Stopping a session may wait until its last buffers are consumed. */
void etw_consumer_prepare_stop(struct etw_consumer *self);

/* False after the last. */
bool etw_batch_next(struct cursor *batch, struct etw_record *record);

/* Returns how many records the batch holds. */
size_t etw_batch_decode(const struct buffer *batch, struct etw_decoder *decoder);

/* Gives events the times of os_monotonic_time. */
struct etw_clock etw_live_clock(void);

/* The present time, as a record would have it. */
uint64_t etw_live_ticks(void);
