/* For how long each number of threads ran at once, where each CPU sample stands for the stretch
 * that ends with it and is as long as its weight. */
#pragma once

#include "analysis/profile.h"

/* One CPU sample. */
struct tick {
    uint64_t time;
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;
};

/* Collects the CPU samples of a recording of waits while its table is read. Their number is
 * bounded: past the limit, only a part of the bins of time is kept. A zeroed one is empty. */
struct tick_sampler {
    struct row_sink sink;
    const struct sample_table *table;
    ARRAY(struct tick) ticks;
    uint64_t weight;       /* of all, including those that were left out */
    uint64_t skipped_bins; /* a mask: a bin whose hash has any of these bits is left out */
};

/* Borrows the table, which is yet to be read. */
void tick_sampler_init(struct tick_sampler *sampler, const struct sample_table *table);
void tick_sampler_deinit(struct tick_sampler *sampler);

struct concurrency {
    ARRAY(uint64_t) times; /* nanoseconds, by the number of threads; empty if nothing tells */
    uint64_t total;
};

void concurrency_init(struct concurrency *concurrency, const struct profile *profile,
                      const struct filter *filter, const struct tick_sampler *sampler);
void concurrency_deinit(struct concurrency *concurrency);
