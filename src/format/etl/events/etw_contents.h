/* Counts a trace's events by their subject, for the error that says what a trace without samples
 * holds. A zeroed count is empty. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "format/etl/etw_record.h"

struct etw_contents {
    struct map counts; /* a known subject, or the GUID of another provider -> its events */
    bool has_kernel_events;
};

void etw_contents_add(struct etw_contents *contents, const struct etw_record *record);

/* Adds a line for each of the most frequent subjects. Returns the same error. */
struct error *etw_contents_list(const struct etw_contents *contents, struct error *error);

void etw_contents_deinit(struct etw_contents *contents);
