/* What is known of a recording's counted events, each of which is a metric of its sample table. */
#pragma once

#include "analysis/table/metric.h"

/* In any letter case. NULL if there is none. */
const struct metric *events_find(const struct metric_list *events, const char *name);

/* Why its count is unknown, such as "never scheduled"; or NULL. */
const char *events_why_unknown(const struct metric *event);

/* Whether it is a page fault, a context switch or a migration; and whether all of them are. */
bool events_is_software(const struct metric *event);
bool events_are_all_software(const struct metric_list *events);
