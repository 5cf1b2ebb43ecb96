/* What a set of samples adds up to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

struct cost {
    uint64_t samples;
    uint64_t weight; /* the sum of their values, in the metric's unit */
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
    sum->samples += cost.samples;
    sum->weight += cost.weight;
}

/* Unsampled time has a weight and no samples. */
static inline bool cost_is_zero(struct cost cost)
{
    return !cost.samples && !cost.weight;
}

/* Sorts the greater cost first. */
static inline int cost_compare(struct cost one, struct cost other)
{
    return one.weight != other.weight ? COMPARE(other.weight, one.weight)
                                      : COMPARE(other.samples, one.samples);
}
