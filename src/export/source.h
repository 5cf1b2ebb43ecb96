/* What an export is made from, and the facts about it that several formats give. */
#pragma once

#include "analysis/waits/waits.h"
#include "export/timed_samples.h"

/* It borrows all that it points to. */
struct export_source {
    const struct profile *profile;
    const struct filter *filter; /* the profile's */
    const struct waits *waits;   /* may be NULL, unless the profile weighs waits */
    /* For the formats with a time axis: the samples that the profile weighs, unless those are
     * waits. The filter must then keep all spans. */
    const struct timed_samples *timed_samples;
    bool drops_idle; /* the profile was narrowed to the waits that are not idle */
};

/* The name of the event or "calls", if the weights are counts. NULL if they are nanoseconds. */
const char *export_source_counted(const struct export_source *source);

/* The stretch of the recording from the filter's first time range to its last. */
struct time_range export_source_range(const struct export_source *source);

/* The lock, file or peer that a thread waited for, or NULL. */
const char *export_source_wait_target(const struct export_source *source,
                                      const struct wait_item *wait);

struct export_fact {
    const char *label;
    const char *text;
};

typedef ARRAY(struct export_fact) export_facts;

/* What was recorded, where and how, and what the recording lacks. The caller frees the array, whose
 * texts lie in the recording or in `storage`. `profile` may be NULL. */
export_facts export_source_facts(const struct recording *recording, const struct profile *profile,
                                 struct arena *storage);
