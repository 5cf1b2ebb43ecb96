/* When the ptrace engine next polls the threads, and the time that each poll stands for. The slots
 * grow if polling is slow. Set `period`, and zero the rest. */
#pragma once

#include "base/compiler.h"
#include "base/time_sampling.h"

enum {
    POLL_COST_RATIO = 10,      /* polls take at most one part in this many of a CPU */
    POLL_MAX_MISSED_SLOTS = 8, /* more are a stall, whose time no poll stands for */
};

struct poll_schedule {
    uint64_t period;
    struct time_slot slot; /* zero before the first poll */
    uint64_t length;       /* of that slot */
    uint64_t cost;         /* the moving average of a poll's CPU time */
};

/* The weight of the poll that is due: its slot, and the time by which it is late. */
static inline uint64_t poll_schedule_weigh(struct poll_schedule *schedule, uint64_t now)
{
    uint64_t missed = schedule->slot.end ? time_excess(now, schedule->slot.end) : 0;
    schedule->slot.end = MAX(schedule->slot.end, now);
    return schedule->length + MIN(missed, POLL_MAX_MISSED_SLOTS * schedule->length);
}

/* Call it after each poll, with the CPU time that the poll took. */
static inline void poll_schedule_advance(struct poll_schedule *schedule, uint64_t cost)
{
    schedule->cost = (schedule->cost * 7 + cost) / 8;
    schedule->length = MAX(schedule->period, schedule->cost * POLL_COST_RATIO);
    schedule->slot = time_slot_draw(schedule->slot.end, schedule->length, schedule->slot.end);
}
