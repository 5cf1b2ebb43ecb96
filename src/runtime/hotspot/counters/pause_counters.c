#include "runtime/hotspot/counters/pause_counters.h"

enum {
    MAX_TRIES = 8,
};

static bool read_number(const struct jvm_clock *clock, uint64_t address, uint64_t *value)
{
    *value = 0;
    return !address || live_read(clock->vm->process, address, value, sizeof(*value));
}

/* The JVM writes `begun` first and `total` last, so equal reads of those frame one state. */
bool pause_counters_read(const struct jvm_clock *clock, const struct pause_counters *at,
                         struct pause_counters *values)
{
    uint64_t begun, total;
    struct pause_counters ticks;
    if (!read_number(clock, at->total, &total) || !read_number(clock, at->begun, &begun) ||
        !read_number(clock, at->entry, &ticks.entry) ||
        !read_number(clock, at->exit, &ticks.exit) ||
        !read_number(clock, at->begun, &ticks.begun) ||
        !read_number(clock, at->total, &ticks.total) || begun != ticks.begun ||
        total != ticks.total)
        return false;
    *values = (struct pause_counters){begun, jvm_clock_duration(clock, total),
                                      jvm_clock_duration(clock, ticks.entry),
                                      jvm_clock_duration(clock, ticks.exit)};
    return true;
}

struct pause_counters pause_counters_read_first(const struct jvm_clock *clock,
                                                const struct pause_counters *at)
{
    struct pause_counters values = {0};
    for (int tries = 0; tries < MAX_TRIES && !pause_counters_read(clock, at, &values); tries++)
        continue;
    return values;
}
