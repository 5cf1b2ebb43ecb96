/* Leaves the steal and throttle time during pauses out of a meter's totals. A zeroed gate has left
 * out nothing. */
#pragma once

#include "model/run.h"

struct steal_throttle_gate {
    /* Only their numbers are used. */
    struct steal_throttle last;
    struct steal_throttle left_out;
};

/* Leaves out all so far. */
static inline void steal_throttle_gate_start_over(struct steal_throttle_gate *gate)
{
    gate->left_out = gate->last;
}

/* Takes each of the meter's readings. `was_paused` is of all the time since the last. */
struct steal_throttle steal_throttle_gate_pass(struct steal_throttle_gate *gate,
                                               struct steal_throttle reading, bool was_paused);
