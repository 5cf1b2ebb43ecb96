#include "analysis/counters/events.h"

#include <string.h>
#include <strings.h>

#include "model/counter.h"

const struct metric *events_find(const struct metric_list *events, const char *name)
{
    array_each (event, events) {
        if (strcasecmp(event->name, name) == 0)
            return event;
    }
    return NULL;
}

const char *events_why_unknown(const struct metric *event)
{
    if (event->is_present)
        return NULL;
    return event->flags & COUNTER_NEVER_SCHEDULED ? "never scheduled" : "not available";
}

bool events_is_software(const struct metric *event)
{
    return strcmp(event->name, COUNTER_PAGE_FAULTS) == 0 ||
           strcmp(event->name, COUNTER_SWITCHES) == 0 ||
           strcmp(event->name, COUNTER_MIGRATIONS) == 0;
}

bool events_are_all_software(const struct metric_list *events)
{
    array_each (event, events) {
        if (!events_is_software(event))
            return false;
    }
    return true;
}
