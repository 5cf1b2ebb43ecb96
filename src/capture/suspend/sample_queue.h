/* Carries samples and exits from the thread that takes them to the one that unwinds them. The first
 * never waits for the second. A zeroed queue is empty. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "capture/suspend/snapshot.h"
#include "model/event.h"

struct sample_queue {
    pthread_mutex_t lock;
    struct buffer filling;
    struct buffer draining;
    uint64_t lost_samples;
    uint64_t deadline; /* no event is stamped later, unless it is 0 */
    bool is_unlimited; /* for the last sample of every thread, which all come at once */
};

struct queued_event {
    enum event_kind kind;
    uint32_t pid;
    uint32_t tid;
    uint64_t time; /* 0 for that of the push */
    uint64_t weight;
    struct snapshot snapshot; /* zero for a sample without a stack */
    char name[128];
    /* Of a wait; a wakeup has only the last: */
    uint64_t since;
    struct wait wait;
    uint64_t wakeup;
};

/* A sample that is kept, to be queued later or more than once. */
struct kept_sample {
    struct queued_event event;
    struct buffer stack;
};

/* Copies the snapshot and its stack, and leaves the rest of the event. */
void kept_sample_set(struct kept_sample *sample, const struct snapshot *snapshot,
                     const uint8_t *stack);

/* Copies the event and `snapshot.size` bytes of stack. */
void sample_queue_push(struct sample_queue *queue, const struct queued_event *event,
                       const uint8_t *stack);

/* Returns how many samples have found the queue full so far. */
uint64_t sample_queue_deliver(struct sample_queue *queue, struct event_sink *sink);

void sample_queue_deinit(struct sample_queue *queue);
