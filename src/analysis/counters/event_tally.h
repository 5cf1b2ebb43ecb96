/* A recording's samples of events, added up by event, thread and stack. A zeroed one is empty.
 * In each cost the weight is a count. */
#pragma once

#include "analysis/cost.h"
#include "analysis/filter.h"
#include "base/intern.h"
#include "model/sample.h"

enum {
    EVENT_TALLY_MAX_EVENTS = 256, /* each is a column, and costs a pass over the stacks */
};

struct event_entry {
    struct cost cost;
    uint32_t thread;
    uint32_t stack;
    enum stack_end end;
    bool is_unsampled;
};

struct tallied_event {
    const char *name;
    struct cost total;                 /* whatever the time */
    bool is_counted;                   /* if not, its count is unknown, and not zero */
    unsigned flags;                    /* of all its samples together */
    ARRAY(struct event_entry) entries; /* in the filter's time ranges */
};

struct event_tally {
    ARRAY(struct tallied_event) events;
    struct intern_table names;
    struct map places;
    bool has_counts; /* of which one is not zero */
    bool overflowed;
};

void event_tally_add(struct event_tally *tally, const struct sample *sample,
                     const struct filter *filter);

/* Puts the events in the order for showing them. Nothing may be added afterwards. */
void event_tally_finish(struct event_tally *tally);

/* In any letter case. NULL if there is none. */
const struct tallied_event *event_tally_find(const struct event_tally *tally, const char *name);

/* Why its count is unknown, such as "never scheduled"; or NULL. */
const char *event_tally_why_unknown(const struct tallied_event *event);

/* Whether it is a page fault, a context switch or a migration; and whether all of them are. */
bool event_tally_is_software_event(const struct tallied_event *event);
bool event_tally_is_software(const struct event_tally *tally);

void event_tally_deinit(struct event_tally *tally);
