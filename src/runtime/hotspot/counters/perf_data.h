/* Finds the JVM's performance counters by name, in its own memory. They are the ones that jstat
 * shows, and -XX:-UsePerfData leaves none. */
#pragma once

#include "runtime/hotspot/vm.h"

/* A copy of the counters, which serves to look them up. */
struct perf_data {
    uint64_t start; /* in the JVM; 0 if it has none */
    struct buffer copy;
};

void perf_data_read(struct perf_data *data, const struct vm *vm);
void perf_data_deinit(struct perf_data *data);

/* The address of the counter's value in the JVM, or 0. */
uint64_t perf_data_find(const struct perf_data *data, const char *name);
