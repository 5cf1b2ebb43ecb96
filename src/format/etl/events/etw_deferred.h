/* Deferred events: waits, wakeups, runs and disk requests that are queued until their stacks
 * arrive. */
#pragma once

#include "format/etl/events/etw_files.h"
#include "format/etl/events/etw_samples.h"
#include "model/event.h"

/* In ticks. */
struct etw_span {
    uint64_t since;
    uint64_t length;
    uint64_t weight; /* 0 if it is left out */
};

struct etw_deferred {
    struct etw_span span;
    struct etw_span queued; /* the wait for a CPU that followed a wakeup */
    uint64_t wakeup;
    struct etw_file file;
    uint32_t disk; /* its number plus one, or 0 */
    uint32_t bytes;
    uint32_t woken_pid; /* of a waker */
    uint8_t kind;       /* enum event_kind */
    uint8_t wait_kind;
    uint8_t flags;
    bool is_unknown; /* switches are missing, and the span is only counted */
    bool is_pending; /* a disk request that has not completed */
    /* It only carries the stack from a forced walk (see etw_schedule.h); the wait goes on. */
    bool is_forced_walk;
    bool had_forced_walk; /* there was a forced walk during this wait */
};

/* Each has the number of its entry in the queue `others` of the samples. */
struct etw_deferred_queue {
    struct etw_samples *samples; /* borrowed */
    struct etw_deferred *ring;
};

/* When the stack was walked, and whose it is. */
struct etw_origin {
    uint64_t ticks;
    uint32_t pid; /* UINT32_MAX if it is not known */
    uint32_t tid;
    uint8_t pointer_size; /* 0 if no stack will come */
};

void etw_deferred_init(struct etw_deferred_queue *deferred_queue, struct etw_samples *samples);
void etw_deferred_deinit(struct etw_deferred_queue *deferred_queue);

/* The queue must have room. Returns the event's number. */
uint64_t etw_deferred_add(struct etw_deferred_queue *deferred_queue, struct etw_origin origin,
                          struct etw_deferred deferred);

/* NULL once it has left the queue. */
struct etw_deferred *etw_deferred_find(const struct etw_deferred_queue *deferred_queue,
                                       uint64_t number);
