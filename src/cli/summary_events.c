/* The summary's part on events: their totals, and the ratios of those. */
#include <math.h>

#include "cli/event_parts.h"
#include "model/counter.h"

static void add_event(const struct view *view, const struct event_counts *counts, size_t index,
                      const char *label)
{
    const struct tallied_event *event = &view->input->tally.events.events.items[index];
    if (!event->is_counted) {
        summary_add_line(view, label, "%s: %s", event->name, event_tally_why_unknown(event));
        return;
    }
    uint64_t total = counts->sampled[index].weight + counts->unsampled[index];
    CLEANUP(buffer_deinit) struct buffer notes = {0};
    if (event->flags & COUNTER_SCALED)
        buffer_append_text(&notes, ", scaled");
    if (counts->unsampled[index] > total / 100)
        buffer_format(&notes, ", %s without a stack",
                      number_share(counts->unsampled[index], total).text);
    summary_add_line(view, label, "%s: %s%s", event->name, number_count(total).text,
                     buffer_string(&notes));
}

static struct event_ratios ratios_of_totals(const struct event_tally *tally,
                                            const struct event_counts *counts)
{
    AUTO_FREE struct cost *totals = heap_allocate(tally->events.count + 1, sizeof(*totals));
    for (size_t index = 0; index < tally->events.count; index++) {
        totals[index] = counts->sampled[index];
        totals[index].weight += counts->unsampled[index];
    }
    return event_ratios_of(tally, totals);
}

void summary_events_lines(const struct view *view)
{
    const struct event_tally *tally = &view->input->tally.events;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &view->input->profile);
    const char *label = "Events";
    for (size_t index = 0; index < tally->events.count; index++) {
        const struct tallied_event *event = &tally->events.items[index];
        if (event->is_counted && event_ratios_is_term(event->name))
            continue;
        add_event(view, &counts, index, label);
        label = "";
    }
    struct event_ratios ratios = ratios_of_totals(tally, &counts);
    const double *values = ratios.values;
    if (!isnan(values[RATIO_IPC]))
        summary_add_line(view, "IPC", "%.2f instructions per cycle", values[RATIO_IPC]);
    if (!isnan(values[RATIO_RETIRING]))
        summary_add_line(
            view, "Top-down",
            "%.0f%% retiring, %.0f%% bad speculation, %.0f%% front end, %.0f%% back end",
            values[RATIO_RETIRING], values[RATIO_BAD_SPECULATION], values[RATIO_FRONT_END],
            values[RATIO_BACK_END]);
    else if (ratios.is_recorded[RATIO_RETIRING])
        summary_add_line(view, "Top-down", "too few samples; record for longer");
    if (tally->events.count && view->is_brief)
        summary_add_line(view, "", "--view events shows them by function");
}

static void add_counts(struct facts *facts, const struct event_tally *tally,
                       const struct event_counts *counts, bool only_unsampled)
{
    facts_open_group(facts, only_unsampled ? "events_without_stack" : "events", '{');
    for (size_t index = 0; index < tally->events.count; index++) {
        const struct tallied_event *event = &tally->events.items[index];
        uint64_t sampled = only_unsampled ? 0 : counts->sampled[index].weight;
        if (event->is_counted)
            facts_add_integer(facts, event->name, sampled + counts->unsampled[index]);
        else
            facts_add_text(facts, event->name, NULL);
    }
    facts_close_group(facts, '}');
}

static const char *state_of(const struct tallied_event *event)
{
    if (event->is_counted)
        return event->flags & COUNTER_SCALED ? "scaled" : "counted";
    return event->flags & COUNTER_NEVER_SCHEDULED ? "never_scheduled" : "not_available";
}

void summary_events_facts(struct facts *facts, const struct view *view)
{
    const struct event_tally *tally = &view->input->tally.events;
    if (!tally->events.count)
        return;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &view->input->profile);
    add_counts(facts, tally, &counts, false);
    add_counts(facts, tally, &counts, true);
    facts_open_group(facts, "event_states", '{');
    array_each (event, &tally->events)
        facts_add_text(facts, event->name, state_of(event));
    facts_close_group(facts, '}');
    struct event_ratios ratios = ratios_of_totals(tally, &counts);
    facts_open_group(facts, "event_ratios", '{');
    for (size_t ratio = 0; ratio < event_ratio_count; ratio++) {
        const char *key = event_ratio_table[ratio].key;
        if (isnan(ratios.values[ratio]))
            facts_add_text(facts, key, NULL);
        else
            facts_add_number(facts, key, number_ratio(ratios.values[ratio], 4));
    }
    facts_close_group(facts, '}');
}
