/* What an export is made from, and the facts about it that several formats give. */
#pragma once

#include "analysis/table/row_log.h"
#include "analysis/waits/waits.h"

/* It borrows all that it points to. */
struct export_source {
    const struct profile *profile;
    const struct filter *filter; /* the profile's */
    const struct waits *waits;   /* may be NULL, unless the profile weighs waits */
    const struct row_log *rows;  /* for the formats with a time axis */
    bool drops_idle;             /* the profile was narrowed to the waits that are not idle */
};

/* The stretch of the recording from the filter's first time range to its last. */
struct time_range export_source_range(const struct export_source *source);

struct export_fact {
    const char *label;
    const char *text;
};

typedef ARRAY(struct export_fact) export_facts;

/* What was recorded, where and how, and what the recording lacks. The caller frees the array, whose
 * texts lie in the recording or in `storage`. `profile` may be NULL. */
export_facts export_source_facts(const struct recording *recording, const struct profile *profile,
                                 struct arena *storage);
