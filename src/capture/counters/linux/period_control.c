#include "capture/counters/linux/period_control.h"

#include <stdbool.h>

#include "base/heap.h"
#include "os/os.h"

#define MAX_PERIOD (1ULL << 40)

enum {
    /* Samples that a CPU may take ahead of its budget. A short burst is thus seen in full, and a
     * long one at each of several periods. */
    MAX_BURST_SAMPLES = 256,
    MAX_STEP_FACTOR = 8,
    MIN_SPARSITY = 8,
    /* Limits how far an idle target lowers a hardware event's period, or its next work would flood
     * the rings. */
    MAX_PERIOD_DECREASE = 64,
};

struct cpu_budget {
    uint64_t spent_until; /* when the bucket will be full again */
    uint64_t samples;     /* since `since` */
    uint64_t run_start;   /* when the bucket was last full */
    uint64_t run_samples;
};

void period_control_init(struct period_control *control, uint64_t period, uint64_t interval,
                         size_t cpu_count)
{
    *control = (struct period_control){.period = period,
                                       .shortest_period = MAX(period / MAX_PERIOD_DECREASE, 1),
                                       .interval = interval,
                                       .cpus = heap_allocate(cpu_count, sizeof(*control->cpus)),
                                       .cpu_count = cpu_count};
}

void period_control_deinit(struct period_control *control)
{
    free(control->cpus);
}

/* A prime period cannot align with a loop whose events repeat. */
static uint64_t next_prime(uint64_t number)
{
    for (;; number++) {
        bool is_prime = true;
        for (uint64_t divisor = 2; is_prime && divisor * divisor <= number; divisor++)
            is_prime = number % divisor;
        if (is_prime)
            return number;
    }
}

uint64_t period_control_add_samples(struct period_control *control, size_t cpu, uint64_t time,
                                    uint64_t samples)
{
    struct cpu_budget *own = &control->cpus[cpu];
    if (own->spent_until <= time) {
        own->spent_until = own->run_start = time;
        own->run_samples = 0;
    }
    own->spent_until += samples * control->interval;
    own->samples += samples;
    own->run_samples += samples;
    if (own->spent_until - time <= MAX_BURST_SAMPLES * control->interval ||
        control->period >= MAX_PERIOD)
        return 0;
    uint64_t earned = (time - MIN(time, own->run_start)) / control->interval + 1;
    uint64_t step = MIN(own->run_samples / earned + 1, MAX_STEP_FACTOR);
    return next_prime(control->period * MAX(step, 2));
}

uint64_t period_control_add_lost(struct period_control *control, size_t cpu, uint64_t time,
                                 uint64_t lost)
{
    /* Lost samples count against this event only as far as it is over its budget. */
    uint64_t spent_until = control->cpus[cpu].spent_until;
    uint64_t ahead = (spent_until - MIN(spent_until, time)) / control->interval;
    return period_control_add_samples(control, cpu, time, MIN(lost, ahead));
}

uint64_t period_control_update(struct period_control *control, uint64_t time)
{
    if (time < control->since + MAX(SECOND / 2, 4 * MIN_SPARSITY * control->interval))
        return 0;
    uint64_t earned = (time - control->since) / control->interval;
    uint64_t max = 0;
    for (size_t cpu = 0; cpu < control->cpu_count; cpu++) {
        max = MAX(max, control->cpus[cpu].samples);
        control->cpus[cpu].samples = 0;
    }
    control->since = time;
    /* Aims at half the budget, but gently: many threads may all be just short of a period. */
    uint64_t step = MIN(earned / (2 * max + 1), MAX_STEP_FACTOR);
    if (2 * step < MIN_SPARSITY)
        return 0;
    uint64_t period = next_prime(MAX(control->period / step, control->shortest_period));
    return period < control->period ? period : 0;
}

void period_control_set(struct period_control *control, uint64_t period, uint64_t time)
{
    control->period = period;
    control->since = time;
    for (size_t cpu = 0; cpu < control->cpu_count; cpu++)
        control->cpus[cpu] = (struct cpu_budget){0};
}
