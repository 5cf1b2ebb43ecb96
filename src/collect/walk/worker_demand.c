#include "collect/walk/worker_demand.h"

#define WINDOW (50 * MILLISECOND)

enum {
    /* Percentages of one CPU, for all of our unwinding. */
    START_PERCENT = 50,
    STOP_PERCENT = 25,
    /* The main thread's own part of each sample leaves no work for more. */
    MAX_WORKERS = 8,
    /* Time that went on fewer samples was spent on something else, such as opening files. */
    MIN_SAMPLES = 500,
};

static size_t wanted_count(const struct sampler *sampler, uint64_t percent, uint64_t samples)
{
    /* The variable lets tests have workers under any load. */
    const char *forced = getenv("STACKOUT_WORKERS");
    if (forced)
        return MIN(strtoul(forced, NULL, 10), (size_t)MAX_WORKERS);
    bool is_busy =
        samples >= MIN_SAMPLES && percent >= (sampler->uses_workers ? STOP_PERCENT : START_PERCENT);
    return is_busy ? MIN(os_usable_cpu_count() - 1, (unsigned)MAX_WORKERS) : 0;
}

void worker_demand_poll(struct worker_demand *demand, struct sampler *sampler)
{
    uint64_t now = os_monotonic_time();
    if (now - demand->read_at < WINDOW)
        return;
    struct worker_demand last = *demand;
    *demand = (struct worker_demand){now, os_thread_cpu_time() + workers_cpu_time(sampler->workers),
                                     sampler->sample_count};
    sampler_use_workers(
        sampler,
        wanted_count(sampler, (demand->cpu_time - last.cpu_time) * 100 / (now - last.read_at),
                     demand->samples - last.samples));
}
