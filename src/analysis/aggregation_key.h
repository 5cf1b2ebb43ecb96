/* Takes from a sample what neither the view nor the filter asks about. A tally of many threads
 * that share their stacks then grows with the sum of the two, and not with their product. */
#pragma once

#include "analysis/tally.h"
#include "base/intern.h"

struct thread_key {
    uint32_t stand_in;
    bool keeps_stacks;
};

/* Starts zeroed but for the filter. */
struct aggregation_key {
    const struct filter *filter;
    ARRAY(struct thread_key) threads; /* indexed like the recording's */
    struct intern_table names;
    struct map stand_ins; /* (pid, process's name) -> its first thread */
};

/* The recording may still be being read. */
void aggregation_key_coarsen(struct aggregation_key *aggregation_key,
                             const struct recording *recording, struct tally_entry *entry);
void aggregation_key_deinit(struct aggregation_key *aggregation_key);
