/* A recording's waits and disk requests, added up as they are read. Its size follows the number of
 * distinct waits: what it keeps of single samples is bounded. A zeroed tally is empty. */
#pragma once

#include "analysis/filter.h"
#include "base/intern.h"
#include "model/sample.h"

struct wait_sum {
    uint64_t weight; /* nanoseconds */
    uint64_t samples;
    double count;     /* of the waits that the samples stand for; 0 if the engine only polled */
    uint64_t longest; /* likewise */
    uint64_t bytes;
};

void wait_sum_add(struct wait_sum *sum, const struct wait_sum *more);

/* All that tells two waits apart. It has no padding, since its bytes are its identity. */
struct wait_key {
    uint64_t address;
    uint32_t thread;
    uint32_t stack;
    enum stack_end end;
    enum wait_kind kind;
    uint32_t flags; /* WAIT_WRITES and WAIT_LISTENS */
    uint32_t is_request;
    uint32_t variable;
    uint32_t object; /* among the tally's names, as is the device */
    uint32_t device;
    struct waker waker;
};

struct wait_entry {
    struct wait_key key;
    struct wait_sum sum;   /* within the filter's time ranges, so it may have no samples */
    struct wait_sum whole; /* over all the recording */
};

/* One sample of a blocked thread, at most from the first of the time ranges to the last. */
struct wait_span {
    uint64_t time;
    uint64_t length;
    uint64_t weight;
    uint32_t entry;
    bool is_retry; /* a piece of a wait that a later span ends; see wait_retries.h */
};

/* One CPU sample. */
struct tick {
    uint64_t time;
    uint64_t weight;
    uint32_t thread;
    uint32_t stack;
};

struct wait_tally {
    ARRAY(struct wait_entry) entries;
    ARRAY(uint64_t) running; /* nanoseconds in the time ranges, by thread; may be short of some */
    ARRAY(struct off_cpu) off_cpu; /* for the same threads, over all the recording */
    uint64_t missed_events;        /* of the scheduler, over all threads and all the recording */
    uint64_t reconstructed;        /* nanoseconds of the waits that lacked them */
    bool has_waits; /* or exact running times, which only an analysis of waits gives */
    bool has_requests;
    ARRAY(struct wait_span) spans;
    uint64_t lightest_span; /* rises when there are too many spans */
    ARRAY(struct tick) ticks;
    uint64_t tick_weight;  /* of all, those that were left out too */
    uint64_t skipped_bins; /* a mask: a bin of time whose hash has any of these bits is left out */
    struct intern_table keys;
    struct intern_table names;
};

/* Takes a wait, a disk request or a running time. */
void wait_tally_add(struct wait_tally *tally, const struct sample *sample,
                    const struct filter *filter);
void wait_tally_add_tick(struct wait_tally *tally, const struct sample *sample, uint64_t period);

/* The number of a wait's entry, which it adds, empty, if it is new. */
uint32_t wait_tally_entry_of(struct wait_tally *tally, const struct sample *sample);

/* An entry's object or device, or NULL. */
const char *wait_tally_name(const struct wait_tally *tally, uint32_t number);

void wait_tally_deinit(struct wait_tally *tally);
