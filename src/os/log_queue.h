/* A log that never blocks, in front of one that may: a terminal after Ctrl-S, a full pipe, a file
 * on a stalled disk. Messages that outgrow its bound are dropped, and later counted. */
#pragma once

#include <stdatomic.h>

#include "base/log.h"
#include "os/work_queue.h"

struct log_queue {
    struct log log;
    struct log *destination; /* borrowed; one thread at a time writes to it */
    struct work_queue *queue;
    atomic_size_t dropped;
};

void log_queue_init(struct log_queue *self, struct log *destination);

/* Waits until all is written. It may be called again, and later messages are written at once. */
void log_queue_deinit(struct log_queue *self);

/* Queues a transient text, such as a progress line, for another log. It is dropped if any message
 * is still waiting. */
void log_queue_write_if_idle(struct log_queue *self, struct log *destination, const char *text);
