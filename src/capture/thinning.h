/* Lowers the rate while samples come faster than they are read, and keeps every share true.
 *
 * A full ring would drop the deepest stacks first. So once a ring is half full, a sample is kept by
 * a chance that goes by the fill alone, and weighs as much more as that chance is small.
 *
 * The BPF programs include it too, so it needs no library. */
#pragma once

#include <stdint.h>

enum {
    THINNING_PARTS = 16,
    /* The last part of a ring is left to other records. Samples that come then are lost. */
    THINNING_MAX_LEVEL = THINNING_PARTS / 2 - 1,
};

/* Each level halves the chance, and doubles the weight. */
static inline uint32_t thinning_level(uint64_t used, uint64_t size)
{
    uint64_t parts = used * THINNING_PARTS / size;
    return parts < THINNING_PARTS / 2 ? 0 : (uint32_t)(parts - THINNING_PARTS / 2 + 1);
}

static inline int thinning_keeps(uint32_t level, uint32_t random)
{
    return !(random & ((1U << level) - 1));
}

/* Of the samples that were kept. */
struct thinning_count {
    uint64_t samples;
    uint64_t ticks;   /* that they stand for */
    uint64_t squares; /* of each one's ticks */
};

static inline void thinning_count_add(struct thinning_count *count, uint32_t level)
{
    count->samples++;
    count->ticks += 1ULL << level;
    count->squares += 1ULL << 2 * level;
}

/* How many times the variance of a total is that of one with every tick in it. */
static inline double thinning_noise(struct thinning_count count)
{
    return count.ticks ? (double)count.squares / (double)count.ticks : 1;
}
