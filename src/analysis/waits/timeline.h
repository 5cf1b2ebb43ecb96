/* Each thread's waits in the order of time. */
#pragma once

#include "analysis/waits/wait_tally.h"

struct timeline {
    struct wait_span *spans; /* by task and then by time */
    size_t *firsts;          /* of each task's spans, and then their end */
};

/* `tasks` gives each of the threads the number that it goes by. */
void timeline_init(struct timeline *timeline, const struct wait_tally *tally, const uint32_t *tasks,
                   size_t thread_count);
void timeline_deinit(struct timeline *timeline);

/* The task's spans that overlap the range, which must not be empty. */
const struct wait_span *timeline_during(const struct timeline *timeline, uint32_t task,
                                        struct time_range range, size_t *count);
