/* Queues in which samples wait for their stacks. ETW logs a stack in two halves.
 *
 * The kernel half follows its sample at once. The user half is walked when the thread is about to
 * return to user mode, and has the timestamp of the first event that asked for it. It belongs to
 * the thread's samples from that time on, and to none before. */
#pragma once

#include "format/etl/events/etw_metadata.h"
#include "format/etl/events/etw_stack_keys.h"

enum {
    ETW_MAX_HALF_FRAMES = 512, /* Windows stops at 256 or before */
};

struct etw_half {
    struct etw_frames frames; /* owned */
    size_t slot;              /* of a key that stands for the frames, or 0 */
};

struct etw_sample {
    uint64_t ticks;
    uint64_t address; /* 0 unless the timer took it */
    uint64_t weight;
    uint64_t earlier; /* the number of the thread's sample before it, if that still waited */
    struct etw_half kernel;
    struct etw_half user;
    uint32_t pid; /* UINT32_MAX until a half tells */
    uint32_t tid;
    uint16_t cpu;
    uint8_t pointer_size;
    bool is_in_kernel;
    bool is_final; /* no further half can come */
};

struct etw_queue {
    struct etw_sample *ring;
    uint64_t capacity;
    uint64_t oldest; /* samples are numbered from 1 */
    uint64_t next;
    struct map incomplete; /* thread -> the number of its newest sample */
};

struct etw_samples {
    const struct etw_metadata *metadata; /* borrowed */
    struct etw_keys keys;
    /* Timer samples have their own queue, so that a flood of waits cannot evict them early. */
    struct etw_queue timed;
    struct etw_queue others;
    struct map previewed; /* (thread, field) -> that field of its last sample */
    uint64_t scratch[2 * ETW_MAX_HALF_FRAMES + 1];
};

void etw_samples_init(struct etw_samples *samples, const struct etw_metadata *metadata);
void etw_samples_deinit(struct etw_samples *samples);

static inline uint64_t etw_queue_room(const struct etw_queue *queue)
{
    return queue->capacity - (queue->next - queue->oldest);
}

/* It must have room. */
void etw_queue_add(struct etw_queue *queue, struct etw_sample sample);

/* In the first of two passes, in place of etw_queue_add: the sample is to check its stack's key. */
void etw_samples_preview(struct etw_samples *samples, const struct etw_sample *sample);

/* Ends that pass. `has_losses` says that records are known to be missing. */
void etw_samples_rewind(struct etw_samples *samples, bool has_losses);

/* Takes a record of the class StackWalk. False if it is malformed. */
bool etw_samples_read_stack(struct etw_samples *samples, const struct etw_record *record);

/* NULL if none waits. */
const struct etw_sample *etw_queue_oldest(const struct etw_queue *queue);
bool etw_samples_is_complete(const struct etw_samples *samples, const struct etw_sample *sample);

struct etw_stack {
    struct etw_frames kernel;
    struct etw_frames user;
    bool is_walked; /* it is more than the sample's own address */
    bool needs_user_half;
    bool has_lost_half; /* a key's frames are missing, or may be those of a later stack */
};

/* Removes the queue's oldest sample. Its stack lasts until the next call. */
struct etw_stack etw_samples_take(struct etw_samples *samples, struct etw_queue *queue);
