#include "capture/counters/linux/counter_pace.h"

#include <stdbool.h>

#include "base/heap.h"
#include "os/os.h"

#define MAX_PERIOD (1ULL << 40)

enum {
    /* Samples that a CPU may take ahead of its budget. A short burst is thus seen in full, and a
     * long one at each of several periods. */
    BURST = 256,
    MAX_STEP = 8,
    SCARCITY = 8,
    /* An idle target must not lower a hardware event's period until its first work is a storm. */
    MAX_FALL = 64,
};

struct cpu_pace {
    uint64_t paid_until; /* when the budget will have caught up with the samples */
    uint64_t samples;    /* since the pace's `since` */
    uint64_t run_start;  /* when the budget last had */
    uint64_t run_samples;
};

void counter_pace_init(struct counter_pace *pace, uint64_t period, uint64_t interval,
                       size_t cpu_count)
{
    *pace = (struct counter_pace){.period = period,
                                  .shortest_period = MAX(period / MAX_FALL, 1),
                                  .interval = interval,
                                  .cpus = heap_allocate(cpu_count, sizeof(*pace->cpus)),
                                  .cpu_count = cpu_count};
}

void counter_pace_deinit(struct counter_pace *pace)
{
    free(pace->cpus);
}

/* A loop whose events repeat would be seen at the same few points at any other period. */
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

uint64_t counter_pace_spend(struct counter_pace *pace, size_t cpu, uint64_t time, uint64_t samples)
{
    struct cpu_pace *own = &pace->cpus[cpu];
    if (own->paid_until <= time) {
        own->paid_until = own->run_start = time;
        own->run_samples = 0;
    }
    own->paid_until += samples * pace->interval;
    own->samples += samples;
    own->run_samples += samples;
    if (own->paid_until - time <= BURST * pace->interval || pace->period >= MAX_PERIOD)
        return 0;
    uint64_t earned = (time - MIN(time, own->run_start)) / pace->interval + 1;
    uint64_t step = MIN(own->run_samples / earned + 1, MAX_STEP);
    return next_prime(pace->period * MAX(step, 2));
}

uint64_t counter_pace_lose(struct counter_pace *pace, size_t cpu, uint64_t time, uint64_t lost)
{
    /* It is blamed only as far as it is ahead of its budget. */
    uint64_t paid_until = pace->cpus[cpu].paid_until;
    uint64_t ahead = (paid_until - MIN(paid_until, time)) / pace->interval;
    return counter_pace_spend(pace, cpu, time, MIN(lost, ahead));
}

uint64_t counter_pace_update(struct counter_pace *pace, uint64_t time)
{
    if (time < pace->since + MAX(SECOND / 2, 4 * SCARCITY * pace->interval))
        return 0;
    uint64_t earned = (time - pace->since) / pace->interval;
    uint64_t max = 0;
    for (size_t cpu = 0; cpu < pace->cpu_count; cpu++) {
        max = MAX(max, pace->cpus[cpu].samples);
        pace->cpus[cpu].samples = 0;
    }
    pace->since = time;
    /* Aims at half the budget, but gently: many threads may all be just short of a period. */
    uint64_t step = MIN(earned / (2 * max + 1), MAX_STEP);
    if (2 * step < SCARCITY)
        return 0;
    uint64_t period = next_prime(MAX(pace->period / step, pace->shortest_period));
    return period < pace->period ? period : 0;
}

void counter_pace_set(struct counter_pace *pace, uint64_t period, uint64_t time)
{
    pace->period = period;
    pace->since = time;
    for (size_t cpu = 0; cpu < pace->cpu_count; cpu++)
        pace->cpus[cpu] = (struct cpu_pace){0};
}
