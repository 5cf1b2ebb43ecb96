/* Listens as a recording is read, and keeps each sample of one kind with its time. */
#pragma once

#include "analysis/filter.h"
#include "recording/reader.h"

struct timed_sample {
    uint64_t time;
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;
    enum stack_end end;
};

/* A zeroed one is empty. It borrows the filter and the name. */
struct timed_samples {
    struct sample_sink sink;
    const struct filter *filter;
    enum sample_kind kind;
    const char *event;               /* of SAMPLE_EVENT, in any letter case */
    ARRAY(struct timed_sample) list; /* those in the filter's time ranges that weigh anything */
};

void timed_samples_init(struct timed_samples *timed_samples, const struct filter *filter,
                        enum sample_kind kind, const char *event);
void timed_samples_deinit(struct timed_samples *timed_samples);
