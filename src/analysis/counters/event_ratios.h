/* The ratios of event counts: instructions per cycle, miss rates and the top-down split. Each is
 * one row of a table of formulas, from which the views and the page take their columns. */
#pragma once

#include "analysis/counters/formula.h"

/* The first rows of the table. A row needs a name here only if code refers to it. */
enum {
    RATIO_IPC,
    RATIO_CACHE_MISSES,
    RATIO_BRANCH_MISSES,
    RATIO_RETIRING, /* these four are the top-down split */
    RATIO_BAD_SPECULATION,
    RATIO_FRONT_END,
    RATIO_BACK_END,
};

enum {
    MAX_RATIOS = 16,
};

struct event_ratio {
    const char *key;         /* in CSV and JSON */
    const char *short_title; /* of its column in text */
    const char *title;       /* in the page */
    const char *description;
    int decimals;
    const struct formula *value;
    const struct formula *has_enough_samples; /* if this is 0, the value is left out */
};

extern const struct event_ratio event_ratio_table[];
extern const size_t event_ratio_count;

/* Of two costs, a function's and that of all functions: the share by which it is ranked. */
extern const struct formula event_rank_share;

/* By row of the table. */
struct event_ratios {
    bool is_recorded[MAX_RATIOS]; /* all of its events were counted */
    double values[MAX_RATIOS];    /* NAN if they were not, or if the samples are too few */
};

/* `costs` has the samples of each of the table's events. */
struct event_ratios event_ratios_of(const struct metric_list *events, const struct cost *costs);

/* Whether the event is recorded only for the top-down split. */
bool event_ratios_is_term(const char *name);

/* Whether a table for people shows the top-down split in place of the event's own column. */
bool event_ratios_replace_event(const struct event_ratios *ratios, const char *name);
