/* The counters that a JVM keeps of one kind of pause. */
#pragma once

#include "runtime/hotspot/counters/jvm_clock.h"

enum {
    JVM_COLLECTORS = 3, /* sun.gc.collector.0 to 2 */
};

/* Either their addresses, with 0 for one that is missing, or their values in nanoseconds on the
 * JVM's clock. */
struct pause_counters {
    uint64_t begun; /* the number of pauses, with one that is in progress */
    uint64_t total; /* the time of those that have ended */
    uint64_t entry; /* of the last one to begin */
    uint64_t exit;  /* of the last one to end */
};

/* False if they changed meanwhile, or cannot be read. */
bool pause_counters_read(const struct jvm_clock *clock, const struct pause_counters *at,
                         struct pause_counters *values);

/* The same, but it tries a few times. The values stay zeroed if all of those fail. */
struct pause_counters pause_counters_read_first(const struct jvm_clock *clock,
                                                const struct pause_counters *at);

static inline bool pause_counters_are_in_pause(const struct pause_counters *values)
{
    return values->entry > values->exit;
}

/* For an event, whatever the JVM claims. */
static inline uint32_t pause_count_of(uint64_t pauses)
{
    return (uint32_t)MIN(MAX(pauses, 1), UINT32_MAX);
}
