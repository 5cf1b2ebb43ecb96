/* What the events view, the summary and --metric EVENT share. */
#pragma once

#include "analysis/counters/event_counts.h"
#include "analysis/counters/event_ratios.h"
#include "cli/summary_parts.h"

/* These write nothing for a recording without events. */
void summary_events_lines(const struct view *view);
void summary_events_facts(struct facts *facts, const struct view *view);

/* Fails unless the recording has events. */
MUST_CHECK struct error *event_parts_require(const struct input *input);

/* Puts the samples of the event that --metric named in the place of the tally's CPU samples. */
MUST_CHECK struct error *event_parts_weigh(struct input *input);

/* The table's columns, with counts in the place of times. They live in the arena. */
const struct table_column *event_parts_columns(const struct table *table, struct arena *arena);
