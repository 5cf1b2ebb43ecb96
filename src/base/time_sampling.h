/* The arithmetic that the estimators of off-CPU time share.
 *
 * Each uses stratified sampling: a line of time is cut into slots, one random point is drawn in
 * each, and whatever lies at that point weighs as much as the slot. So every moment has the same
 * chance, even in a periodic workload, and a total is off by at most one slot.
 *
 * The BPF programs include it too, so it needs no library. */
#pragma once

#include <stdint.h>

#include "base/map.h"

/* How far `time` lies beyond `base`, or 0. */
static inline uint64_t time_excess(uint64_t time, uint64_t base)
{
    return time > base ? time - base : 0;
}

/* A pseudo-random offset below `length`, which must not be 0. Seeds may be close together. */
static inline uint64_t time_random_offset(uint64_t seed, uint64_t length)
{
    return map_mix(map_mix(seed)) % length;
}

/* For polling: the poll that is made at `due` stands for the slot that lasts until `end`. */
struct time_slot {
    uint64_t due;
    uint64_t end;
};

/* With a length of 0 it is due at once. */
static inline struct time_slot time_slot_draw(uint64_t start, uint64_t length, uint64_t seed)
{
    return (struct time_slot){start + time_random_offset(seed, length + 1), start + length};
}

/* Time that has been measured, and will be reported as one sample. A zeroed span is empty. */
struct time_span {
    uint64_t since; /* when its first part began */
    uint64_t weight;
};

static inline void time_span_add(struct time_span *span, uint64_t since, uint64_t length)
{
    if (!span->weight)
        span->since = since;
    span->weight += length;
}

/* For tracing: picks which short waits to keep. The line is that of one thread's short waits, laid
 * end to end. A zeroed one is ready. It is small, since the BPF program keeps some on its stack. */
struct wait_sampler {
    int64_t to_point; /* from the end of the last wait to the next point */
    uint32_t slot;    /* the length of that point's slot */
    uint32_t past_point;
};

/* Gives a random offset below `slot`. It is called once for each slot, in order. */
typedef uint32_t wait_sampler_draw(void *context, uint32_t slot);

static inline __attribute__((always_inline)) void
wait_sampler_begin_slot(struct wait_sampler *sampler, uint32_t slot, uint32_t point)
{
    sampler->to_point += (int64_t)sampler->past_point + point;
    sampler->slot = slot;
    sampler->past_point = slot - point;
}

/* The weight of a wait, or 0 if it is dropped. Its expected value is `length`. A wait of at least
 * `threshold` is always kept. That is also the length of new slots, and must not be 0. */
static inline __attribute__((always_inline)) uint64_t
wait_sampler_weigh(struct wait_sampler *sampler, uint64_t length, uint32_t threshold,
                   wait_sampler_draw *draw, void *context)
{
    if (length >= threshold)
        return length;
    if (!sampler->slot)
        wait_sampler_begin_slot(sampler, threshold, draw(context, threshold));
    sampler->to_point -= (int64_t)length;
    uint64_t weight = 0;
    /* A wait that is shorter than a slot holds at most two points. */
    for (int points = 0; points < 2 && sampler->to_point < 0; points++) {
        weight += sampler->slot;
        wait_sampler_begin_slot(sampler, threshold, draw(context, threshold));
    }
    return weight;
}
