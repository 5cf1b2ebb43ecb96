/* One side of a comparison: a recording's samples, added up in batches of time. How a function's
 * time varies between the batches tells how far it can be trusted. */
#pragma once

#include "analysis/waits/waits.h"

enum {
    DIFF_MAX_BATCHES = 48, /* a recording fills over half of them */
};

enum diff_side {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES,
};

struct diff_entry {
    struct tally_entry tallied;
    enum wait_kind kind;
    uint32_t batch;
};

struct diff_batches {
    struct sample_sink sink; /* give it the recording's samples */
    const struct filter *filter;
    enum sample_kind kind;
    const char *event;
    uint64_t width; /* nanoseconds; it doubles whenever the batches run out */
    uint64_t length;
    ARRAY(struct diff_entry) entries;
    struct map places;
};

/* Borrows the filter, of which it applies the time ranges, and the event's name, which is NULL
 * unless the kind is SAMPLE_EVENT. */
void diff_batches_init(struct diff_batches *batches, const struct filter *filter,
                       enum sample_kind kind, const char *event);
void diff_batches_deinit(struct diff_batches *batches);

/* Once all is read: keeps the profile's threads alone, and drops the idle ones of `waits` unless
 * that is NULL. */
void diff_batches_finish(struct diff_batches *batches, const struct profile *profile,
                         const struct waits *waits);

/* The nanoseconds of a batch; 0 for one after the end. */
uint64_t diff_batches_duration(const struct diff_batches *batches, uint32_t batch);
