/* Converts the times in the JVM's counters to our clock. They count from the moment at which the
 * JVM began, which it keeps in a variable that it does not export. Polls bound that moment, and the
 * variable is then searched for within the bounds. */
#pragma once

#include "runtime/hotspot/vm.h"

/* Start from the first two fields. */
struct jvm_clock {
    const struct vm *vm;
    uint64_t frequency; /* of its ticks; not 0 */
    /* The JVM began between these times. They are equal once that is known. */
    int64_t earliest;
    int64_t latest;
    bool has_bounds;
    bool has_searched;
};

/* Nanoseconds. */
uint64_t jvm_clock_duration(const struct jvm_clock *clock, uint64_t ticks);

/* The JVM read that time, in nanoseconds, between those two of ours. The first may be 0. */
void jvm_clock_observe(struct jvm_clock *clock, uint64_t elapsed, uint64_t after, uint64_t before);
