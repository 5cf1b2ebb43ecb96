/* A recording's counts of calls, added up by thread and stack. A zeroed tally is empty. */
#pragma once

#include "analysis/filter.h"
#include "base/map.h"
#include "model/call.h"
#include "model/sample.h"

struct call_entry {
    uint64_t count; /* 0 for a mark */
    uint64_t time;  /* of a mark */
    uint32_t thread;
    uint32_t stack; /* never 0 */
    unsigned flags;
};

struct call_tally {
    ARRAY(struct call_entry) entries; /* the counts in the filter's time ranges, and all marks */
    struct map places;
    uint64_t total; /* whatever their time */
};

/* False if the counts have overflowed. */
bool call_tally_add(struct call_tally *tally, const struct sample *sample,
                    const struct filter *filter);
void call_tally_deinit(struct call_tally *tally);
