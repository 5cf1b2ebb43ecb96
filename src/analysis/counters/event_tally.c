#include "analysis/counters/event_tally.h"

#include <string.h>
#include <strings.h>

#include "model/counter.h"

void event_tally_add(struct event_tally *tally, const struct sample *sample,
                     const struct filter *filter)
{
    uint32_t number = intern_string(&tally->names, sample->event);
    if (!number || number > EVENT_TALLY_MAX_EVENTS)
        return;
    if (number > tally->events.count)
        array_push(&tally->events,
                   (struct tallied_event){.name = intern_get(&tally->names, number)});
    struct tallied_event *event = &tally->events.items[number - 1];
    event->flags |= sample->flags;
    if (sample->flags & (COUNTER_NEVER_SCHEDULED | COUNTER_UNAVAILABLE))
        return;
    event->is_counted = true;
    if (!sample->weight)
        return;
    tally->has_counts = true;
    struct cost cost = {1, sample->weight};
    tally->overflowed |= cost.weight > UINT64_MAX - event->total.weight;
    cost_add(&event->total, cost);
    if (!filter_keeps_time(filter, sample->time))
        return;
    bool is_unsampled = sample->flags & COUNTER_UNSAMPLED;
    uint64_t where = (uint64_t)sample->thread << 32 | sample->stack;
    uint64_t what = (uint64_t)number << 32 | (uint64_t)sample->end << 1 | is_unsampled;
    size_t place = map_get(&tally->places, where, what);
    if (!place) {
        array_push(
            &event->entries,
            (struct event_entry){{0}, sample->thread, sample->stack, sample->end, is_unsampled});
        place = event->entries.count;
        map_put(&tally->places, where, what, place);
    }
    cost_add(&event->entries.items[place - 1].cost, cost);
}

static size_t rank_of(const char *name)
{
    static const char *const first[] = {
        COUNTER_CYCLES,      COUNTER_INSTRUCTIONS, COUNTER_CACHE_MISSES, COUNTER_BRANCH_MISSES,
        COUNTER_PAGE_FAULTS, COUNTER_SWITCHES,     COUNTER_MIGRATIONS};
    size_t rank = 0;
    while (rank < COUNT_OF(first) && strcmp(first[rank], name) != 0)
        rank++;
    return rank;
}

static int compare_events(const void *left, const void *right)
{
    const struct tallied_event *one = left;
    const struct tallied_event *other = right;
    int order = COMPARE(rank_of(one->name), rank_of(other->name));
    return order ? order : strcmp(one->name, other->name);
}

void event_tally_finish(struct event_tally *tally)
{
    map_deinit(&tally->places);
    array_sort(&tally->events, compare_events);
}

const struct tallied_event *event_tally_find(const struct event_tally *tally, const char *name)
{
    array_each (event, &tally->events) {
        if (strcasecmp(event->name, name) == 0)
            return event;
    }
    return NULL;
}

const char *event_tally_why_unknown(const struct tallied_event *event)
{
    if (event->is_counted)
        return NULL;
    return event->flags & COUNTER_NEVER_SCHEDULED ? "never scheduled" : "not available";
}

bool event_tally_is_software_event(const struct tallied_event *event)
{
    return strcmp(event->name, COUNTER_PAGE_FAULTS) == 0 ||
           strcmp(event->name, COUNTER_SWITCHES) == 0 ||
           strcmp(event->name, COUNTER_MIGRATIONS) == 0;
}

bool event_tally_is_software(const struct event_tally *tally)
{
    array_each (event, &tally->events) {
        if (!event_tally_is_software_event(event))
            return false;
    }
    return true;
}

void event_tally_deinit(struct event_tally *tally)
{
    array_each (event, &tally->events)
        array_deinit(&event->entries);
    array_deinit(&tally->events);
    intern_deinit(&tally->names);
    map_deinit(&tally->places);
}
