/* What counts of events say together: instructions per cycle, miss rates and the top-down split. */
#pragma once

#include "analysis/counters/event_tally.h"

enum event_ratio {
    RATIO_IPC,
    RATIO_CACHE_MISSES, /* these two are per 1,000 instructions */
    RATIO_BRANCH_MISSES,
    RATIO_RETIRING, /* these four are percentages of the pipeline's slots */
    RATIO_BAD_SPECULATION,
    RATIO_FRONT_END,
    RATIO_BACK_END,
    RATIO_COUNT,
};

enum {
    RATIO_MIN_SAMPLES = 100, /* of a ratio's divisor, which then errs by about a tenth */
};

struct event_ratios {
    bool is_recorded[RATIO_COUNT]; /* the recording has its events */
    double values[RATIO_COUNT];    /* NAN if it has not, or if the samples are too few */
};

/* `costs` has the samples of each of the tally's events. */
struct event_ratios event_ratios_of(const struct event_tally *tally, const struct cost *costs);

/* Whether the event is recorded only for the top-down split. */
bool event_ratios_is_term(const char *name);
