/* The summary's part on events: their totals, and the ratios of those. */
#include <math.h>

#include "analysis/counters/event_counts.h"
#include "analysis/counters/event_ratios.h"
#include "model/counter.h"
#include "report/summary/parts.h"

static void add_event(const struct report *report, const struct event_counts *counts, size_t index,
                      const char *label)
{
    const struct metric *event = &report->query->table.events.items[index];
    if (!event->is_present) {
        summary_add_line(report, label, "%s: %s", event->name, events_why_unknown(event));
        return;
    }
    uint64_t total = counts->totals[index].weight;
    uint64_t unsampled = total - counts->sampled[index].weight;
    CLEANUP(buffer_deinit) struct buffer notes = {0};
    if (event->flags & COUNTER_SCALED)
        buffer_append_text(&notes, ", scaled");
    if (unsampled > total / 100)
        buffer_format(&notes, ", %s without a stack", number_share(unsampled, total).text);
    summary_add_line(report, label, "%s: %s%s", event->name, number_count(total).text,
                     buffer_string(&notes));
}

static void add_lines(const struct report *report)
{
    const struct metric_list *events = &report->query->table.events;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &report->query->profile);
    const char *label = "Events";
    for (size_t index = 0; index < events->count; index++) {
        const struct metric *event = &events->items[index];
        if (event->is_present && event_ratios_is_term(event->name))
            continue;
        add_event(report, &counts, index, label);
        label = "";
    }
    struct event_ratios ratios = event_ratios_of(events, counts.totals);
    const double *values = ratios.values;
    if (!isnan(values[RATIO_IPC]))
        summary_add_line(report, "IPC", "%.2f instructions per cycle", values[RATIO_IPC]);
    if (!isnan(values[RATIO_RETIRING]))
        summary_add_line(
            report, "Top-down",
            "%.0f%% retiring, %.0f%% bad speculation, %.0f%% front end, %.0f%% back end",
            values[RATIO_RETIRING], values[RATIO_BAD_SPECULATION], values[RATIO_FRONT_END],
            values[RATIO_BACK_END]);
    else if (ratios.is_recorded[RATIO_RETIRING])
        summary_add_line(report, "Top-down", "too few samples; record for longer");
    if (events->count && report->is_brief)
        summary_add_line(report, "", "--view events shows them by function");
}

static void add_counts(struct facts *facts, const struct metric_list *events,
                       const struct event_counts *counts, bool only_unsampled)
{
    facts_open_group(facts, only_unsampled ? "events_without_stack" : "events", '{');
    for (size_t index = 0; index < events->count; index++) {
        const struct metric *event = &events->items[index];
        uint64_t left_out = only_unsampled ? counts->sampled[index].weight : 0;
        if (event->is_present)
            facts_add_integer(facts, event->name, counts->totals[index].weight - left_out);
        else
            facts_add_text(facts, event->name, NULL);
    }
    facts_close_group(facts, '}');
}

static const char *state_of(const struct metric *event)
{
    if (event->is_present)
        return event->flags & COUNTER_SCALED ? "scaled" : "counted";
    return event->flags & COUNTER_NEVER_SCHEDULED ? "never_scheduled" : "not_available";
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct metric_list *events = &report->query->table.events;
    if (!events->count)
        return;
    CLEANUP(event_counts_deinit) struct event_counts counts;
    event_counts_init(&counts, &report->query->profile);
    add_counts(facts, events, &counts, false);
    add_counts(facts, events, &counts, true);
    facts_open_group(facts, "event_states", '{');
    array_each (event, events)
        facts_add_text(facts, event->name, state_of(event));
    facts_close_group(facts, '}');
    struct event_ratios ratios = event_ratios_of(events, counts.totals);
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

const struct summary_part summary_events = {.lines = add_lines, .facts = add_facts};
