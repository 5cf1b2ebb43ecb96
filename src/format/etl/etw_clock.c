#include "format/etl/etw_clock.h"

#include "os/os.h"

uint64_t etw_clock_time(struct etw_clock clock, uint64_t ticks)
{
    bool is_later = ticks >= clock.origin_ticks;
    __uint128_t distance = is_later ? ticks - clock.origin_ticks : clock.origin_ticks - ticks;
    distance = distance * SECOND / clock.ticks_per_second;
    return is_later ? clock.origin_time + (uint64_t)MIN(distance, UINT64_MAX - clock.origin_time)
                    : clock.origin_time - (uint64_t)MIN(distance, clock.origin_time);
}

uint64_t etw_clock_ticks(struct etw_clock clock, uint64_t time)
{
    bool is_later = time >= clock.origin_time;
    __uint128_t distance = is_later ? time - clock.origin_time : clock.origin_time - time;
    distance = distance * clock.ticks_per_second / SECOND;
    return is_later ? clock.origin_ticks + (uint64_t)MIN(distance, UINT64_MAX - clock.origin_ticks)
                    : clock.origin_ticks - (uint64_t)MIN(distance, clock.origin_ticks);
}
