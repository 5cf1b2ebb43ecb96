/* A recording with its samples added up by thread and stack. Its size follows the number of
 * distinct stacks, however long the recording ran. */
#pragma once

#include "analysis/calls/call_tally.h"
#include "analysis/cost.h"
#include "analysis/counters/event_tally.h"
#include "analysis/cpu_clock.h"
#include "analysis/waits/wait_tally.h"
#include "recording/set.h"

struct tally_entry {
    struct cost cost;
    uint32_t thread;
    uint32_t stack;
    enum stack_end end;
};

typedef ARRAY(struct tally_entry) tally_entries;

struct tally {
    struct recording recording;
    struct recording_set *set; /* borrowed; for reading the samples again */
    tally_entries entries;     /* of the samples in the filter's time ranges, in no fixed order */
    struct wait_tally waits;
    struct call_tally calls;
    struct event_tally events;
    const char *event; /* whose samples stand in for the CPU's, with counts as weights; or NULL */
    /* Whatever their time: */
    uint64_t sample_count;  /* of every kind but SAMPLE_CPU_CLOCK */
    struct cost total;      /* of the CPU samples */
    struct cost wait_total; /* of the waits */
    cpu_clocks_by_thread clocks;
    uint64_t first_time;
    uint64_t last_time;
};

/* Applies only the filter's time ranges. Initialises `tally`, which needs tally_deinit even after
 * an error. A `listener` that is not NULL gets every sample too, since a pipe is read only once. */
MUST_CHECK struct error *tally_read(struct recording_set *set, const struct filter *filter,
                                    struct sample_sink *listener, struct tally *tally);
void tally_deinit(struct tally *tally);

/* Puts one of its events in the place of the CPU samples. */
void tally_weigh_event(struct tally *tally, const struct tallied_event *event);

static inline struct tally_entry tally_entry_of_event(const struct event_entry *entry)
{
    return (struct tally_entry){entry->cost, entry->thread, entry->stack, entry->end};
}

static inline struct tally_entry tally_entry_of_wait(const struct wait_key *key,
                                                     const struct wait_sum *sum)
{
    return (struct tally_entry){{sum->samples, sum->weight}, key->thread, key->stack, key->end};
}

/* For each stack node, how many of the entries' samples pass through it. An entry with none counts
 * as one. The caller frees it. */
NEVER_NULL uint64_t *tally_samples_through(const struct recording *recording,
                                           const tally_entries *entries);
