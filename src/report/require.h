/* Checks that a recording has what was asked of it. Each error says why not, and how to get it. */
#pragma once

#include "analysis/table/sample_table.h"

bool was_recorded_as(const struct sample_table *table, enum analysis analysis);

/* GC pauses or counts of exceptions and no samples, as a trace of the CLR may have. */
bool holds_only_reports(const struct sample_table *table);

/* Samples of the weighed metric, which was asked for by that name. The log may get a note on them.
 */
MUST_CHECK struct error *require_weighed_metric(const struct sample_table *table, const char *name,
                                                struct log *log);

/* For struct query_needs. */
MUST_CHECK struct error *require_any_samples(const struct sample_table *table);
MUST_CHECK struct error *require_samples_or_states(const struct sample_table *table);
MUST_CHECK struct error *require_waits(const struct sample_table *table);
MUST_CHECK struct error *require_waits_or_requests(const struct sample_table *table);
MUST_CHECK struct error *require_cpu_or_calls(const struct sample_table *table);
MUST_CHECK struct error *require_events(const struct sample_table *table);
