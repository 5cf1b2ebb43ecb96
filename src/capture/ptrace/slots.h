/* Divides time into slots, and picks a moment in each with which no loop can keep step. A look at
 * that moment stands for the slot. Start from the period. */
#pragma once

#include "base/compiler.h"
#include "base/map.h"

enum {
    SLOTS_COST_RATIO = 10, /* looks take at most this part of a CPU */
    SLOTS_MAX_MISSED = 8,  /* more are a stall, of which nothing is known */
};

struct slots {
    uint64_t period;
    uint64_t end; /* of the present slot; 0 before the first */
    uint64_t due;
    uint64_t length;
    uint64_t cost; /* of a look, lately */
};

/* What the look that is now due stands for. */
static inline uint64_t slots_weigh(struct slots *slots, uint64_t now)
{
    uint64_t missed = slots->end ? now - MIN(now, slots->end) : 0;
    slots->end = MAX(slots->end, now);
    return slots->length + MIN(missed, SLOTS_MAX_MISSED * slots->length);
}

/* Follows each look, with the CPU time that it took. */
static inline void slots_advance(struct slots *slots, uint64_t cost)
{
    slots->cost = (slots->cost * 7 + cost) / 8;
    slots->length = MAX(slots->period, slots->cost * SLOTS_COST_RATIO);
    slots->due = slots->end + map_mix(map_mix(slots->end)) % slots->length;
    slots->end += slots->length;
}
