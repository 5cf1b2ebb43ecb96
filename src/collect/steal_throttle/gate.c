#include "collect/steal_throttle/gate.h"

#include "base/compiler.h"

static uint64_t pass(uint64_t total, uint64_t last, uint64_t *left_out, bool was_paused)
{
    if (was_paused)
        *left_out += total - MIN(total, last);
    return total - MIN(total, *left_out);
}

struct steal_throttle steal_throttle_gate_pass(struct steal_throttle_gate *gate,
                                               struct steal_throttle reading, bool was_paused)
{
    struct steal_throttle last = gate->last;
    struct steal_throttle *out = &gate->left_out;
    gate->last = reading;
    reading.stolen = pass(reading.stolen, last.stolen, &out->stolen, was_paused);
    reading.wanted = pass(reading.wanted, last.wanted, &out->wanted, was_paused);
    reading.throttled = pass(reading.throttled, last.throttled, &out->throttled, was_paused);
    reading.periods = pass(reading.periods, last.periods, &out->periods, was_paused);
    reading.throttled_periods = pass(reading.throttled_periods, last.throttled_periods,
                                     &out->throttled_periods, was_paused);
    return reading;
}
