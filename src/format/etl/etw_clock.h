/* Converts between an ETW session's ticks and nanoseconds. Results saturate. */
#pragma once

#include <stdint.h>

/* An event's time is `origin_time`, plus the nanoseconds since `origin_ticks`. */
struct etw_clock {
    uint64_t ticks_per_second;
    uint64_t origin_ticks;
    uint64_t origin_time;
};

uint64_t etw_clock_time(struct etw_clock clock, uint64_t ticks);
uint64_t etw_clock_ticks(struct etw_clock clock, uint64_t time);
