/* Groups the rows of the weighed metric by a bin of time as well as by thread and stack. The number
 * of bins is bounded, so its size follows the number of distinct stacks. */
#pragma once

#include "analysis/table/sample_table.h"

enum {
    TIME_BINS_MAX = 48, /* a recording fills over half of them */
};

/* Time outside the filter's ranges is skipped, so the bins cover those ranges end to end. */
struct time_bins {
    struct row_sink sink;
    const struct sample_table *table;
    const struct filter *filter;
    uint64_t width;  /* nanoseconds; it doubles whenever the bins run out */
    uint64_t length; /* of all bins together */
    /* Waits of one kind share their attributes here, so only the kind in those is valid. */
    sample_groups groups;
    struct group_by index;
    uint32_t attributes_by_kind[WAIT_KIND_COUNT];
};

/* Borrows the table, which is yet to be read, and the filter. */
void time_bins_init(struct time_bins *bins, const struct sample_table *table,
                    const struct filter *filter);

/* Once the table is read: extends the bins to the end of the recording. */
void time_bins_finish(struct time_bins *bins);

void time_bins_deinit(struct time_bins *bins);

/* The nanoseconds of a bin; 0 for one after the end. */
uint64_t time_bins_duration(const struct time_bins *bins, uint32_t bin);
