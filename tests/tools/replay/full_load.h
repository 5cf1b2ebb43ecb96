/* Holds a capture's CPU samples back, and then gives them as if each thread had had a CPU of its
 * own all the time. A few CPUs can so stand for many. A zeroed one is empty. */
#pragma once

#include "arch/registers.h"
#include "base/intern.h"
#include "collect/sampler.h"

struct held_sample {
    struct event event;
    struct registers registers;
    struct stack_copy copy;
    uint64_t turn; /* how many samples its thread had before it */
};

struct full_load {
    ARRAY(struct held_sample) samples;
    struct map counts; /* by tid */
    struct arena segments;
    struct intern_table names;
};

/* It borrows the stack's bytes. */
void full_load_hold(struct full_load *load, const struct event *sample);

/* Plays them from `*time` on, and advances that. It polls as a collection would, compresses the
 * result, and prints some counts and the seconds that this took from each
 * thread's second sample on. */
void full_load_play(struct full_load *load, struct sampler *sampler, uint64_t *time);

void full_load_deinit(struct full_load *load);
