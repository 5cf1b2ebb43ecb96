/* Averages the sampling rate that was in force, over the CPU time that it sampled. Samples cannot
 * tell it, since their weights also vary at a fixed rate. Starts zeroed. */
#pragma once

#include "base/compiler.h"
#include "model/run.h"

struct rate_meter {
    uint64_t cpu_time;
    double expected_samples;
    uint64_t max_period;
};

static inline void rate_meter_add(struct rate_meter *meter, uint64_t cpu_time, uint64_t period)
{
    meter->cpu_time += cpu_time;
    meter->expected_samples += (double)cpu_time / (double)period;
    meter->max_period = MAX(meter->max_period, cpu_time ? period : 0);
}

static inline struct lowered_rate rate_meter_read(const struct rate_meter *meter,
                                                  uint64_t nominal_period)
{
    if (meter->max_period <= nominal_period)
        return (struct lowered_rate){0};
    return (struct lowered_rate){(uint64_t)((double)meter->cpu_time / meter->expected_samples),
                                 meter->max_period};
}
