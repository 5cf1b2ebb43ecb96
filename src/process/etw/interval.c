#include "process/etw/interval.h"

enum {
    /* The range that xperf's -SetProfInt accepts: 0.1221 ms to 1 s. */
    MIN_INTERVAL = 1221,
    MAX_INTERVAL = 10000000,
    NEAR_PERCENT = 2,
};

uint32_t etw_interval_for(uint64_t period)
{
    uint64_t interval = MAX(period / ETW_INTERVAL_UNIT, MIN_INTERVAL);
    return (uint32_t)MIN(interval, MAX_INTERVAL);
}

bool etw_interval_is_near(uint64_t interval, uint64_t other)
{
    return MAX(interval, other) * 100 <= MIN(interval, other) * (100 + NEAR_PERCENT);
}

/* In both calls the handle must be 0, and source 0 is the timer. */
uint32_t etw_interval_get(const struct etw_calls *calls)
{
    TRACE_PROFILE_INTERVAL setting = {0};
    ULONG size;
    if (!etw_calls_are_modern(calls) || calls->query_information(0, TraceSampledProfileIntervalInfo,
                                                                 &setting, sizeof(setting), &size))
        return 0;
    return setting.Interval;
}

ULONG etw_interval_set(const struct etw_calls *calls, uint32_t interval)
{
    TRACE_PROFILE_INTERVAL setting = {.Interval = interval};
    return calls->set_information(0, TraceSampledProfileIntervalInfo, &setting, sizeof(setting));
}

void etw_interval_restore(const struct etw_calls *calls, struct etw_interval_change change)
{
    if (change.before != change.after &&
        etw_interval_is_near(etw_interval_get(calls), change.after))
        etw_interval_set(calls, change.before);
}
