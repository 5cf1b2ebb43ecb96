/* Removes from a sample's key what neither the view nor the filter distinguishes. With many threads
 * that share their stacks, the number of groups is then the sum of the two and not their product.
 */
#pragma once

#include "analysis/filter.h"
#include "analysis/table/group_by.h"
#include "base/intern.h"
#include "recording/reader.h"

/* What the consumer of a table tells apart. */
enum aggregation {
    AGGREGATE_BY_STACK,  /* and by process, but not by the threads of one */
    AGGREGATE_BY_THREAD, /* but not by their stacks */
    AGGREGATE_BY_BOTH,
};

struct thread_key {
    uint32_t representative; /* the thread under whose number its samples are grouped */
    bool keeps_stacks;
};

/* Starts zeroed but for the first two members. It borrows the filter. */
struct aggregation_key {
    enum aggregation aggregation;
    const struct filter *filter;
    ARRAY(struct thread_key) threads; /* indexed like the recording's */
    struct intern_table names;
    struct map representatives; /* (pid, process's name) -> its first thread */
};

/* The recording may still be being read. */
void aggregation_key_coarsen(struct aggregation_key *key, const struct recording *recording,
                             struct sample_group *group);
void aggregation_key_deinit(struct aggregation_key *key);
