/* For how long each number of threads ran at once, where each CPU sample stands for the stretch
 * that ends with it and is as long as its weight. */
#pragma once

#include "analysis/profile.h"

struct concurrency {
    ARRAY(uint64_t) times; /* nanoseconds, by the number of threads; empty if nothing tells */
    uint64_t total;
};

void concurrency_init(struct concurrency *concurrency, const struct profile *profile,
                      const struct filter *filter);
void concurrency_deinit(struct concurrency *concurrency);
