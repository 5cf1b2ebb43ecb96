#include "analysis/counters/event_counts.h"

#include "analysis/counters/event_ratios.h"
#include "model/counter.h"

/* Beside counters, the function that has all the context switches is of little interest. */
#define SOFTWARE_EVENT_FACTOR 0.05

void event_counts_init(struct event_counts *counts, const struct profile *profile)
{
    const struct metric_list *events = &profile->table->events;
    *counts =
        (struct event_counts){.sampled = heap_allocate(events->count + 1, sizeof(*counts->sampled)),
                              .totals = heap_allocate(events->count + 1, sizeof(*counts->totals))};
    for (size_t index = 0; index < events->count; index++) {
        array_each (group, &events->items[index].groups) {
            if (!selection_keeps(&profile->selection, group->thread, group->stack))
                continue;
            counts->totals[index].weight += group->cost.weight;
            if (!(group->flags & COUNTER_UNSAMPLED))
                cost_add(&counts->sampled[index], group->cost);
        }
        counts->totals[index].samples = counts->sampled[index].samples;
    }
}

/* `places` has each function's row, counted from 1. */
static struct event_row *row_of(struct event_counts *counts, const struct profile *profile,
                                uint32_t *places, uint32_t function)
{
    if (!places[function]) {
        size_t event_count = profile->table->events.count;
        array_push(&counts->rows,
                   (struct event_row){&profile->catalog.functions.items[function],
                                      .events = heap_allocate(event_count, sizeof(struct cost))});
        places[function] = (uint32_t)counts->rows.count;
    }
    return &counts->rows.items[places[function] - 1];
}

static struct error *add_event(struct event_counts *counts, const struct profile *profile,
                               const struct filter *filter, uint32_t *places, size_t index)
{
    AUTO_ARRAY sample_groups groups = {0};
    array_each (group, &profile->table->events.items[index].groups) {
        if (!(group->flags & COUNTER_UNSAMPLED) &&
            selection_keeps(&profile->selection, group->thread, group->stack))
            array_push(&groups, *group);
    }
    CLEANUP(call_tree_deinit) struct call_tree tree;
    TRY(call_tree_init(&tree, profile->recording, &profile->catalog, &groups, filter));
    array_each (leaf, &tree.leaves) {
        uint32_t function = tree.calls.items[leaf->call].function;
        cost_add(&row_of(counts, profile, places, function)->events[index], leaf->cost);
    }
    return NULL;
}

static double share_of(struct cost part, struct cost whole)
{
    return part.weight ? formula_evaluate(&event_rank_share, NULL, (struct cost[]){part, whole})
                       : 0;
}

double event_counts_rank_factor(const struct metric_list *events, const struct metric *event)
{
    if (event_ratios_is_term(event->name))
        return 0;
    bool is_minor = events_is_software(event) && !events_are_all_software(events);
    return is_minor ? SOFTWARE_EVENT_FACTOR : 1;
}

static int compare_rows(const void *left, const void *right)
{
    const struct event_row *one = left;
    const struct event_row *other = right;
    int order = COMPARE(other->weight, one->weight);
    return order ? order : function_compare(one->function, other->function);
}

struct error *event_counts_add_rows(struct event_counts *counts, const struct profile *profile,
                                    const struct filter *filter)
{
    const struct metric_list *events = &profile->table->events;
    AUTO_FREE uint32_t *places = heap_allocate(profile->catalog.functions.count, sizeof(*places));
    for (size_t index = 0; index < events->count; index++)
        TRY(add_event(counts, profile, filter, places, index));
    array_each (leaf, &profile->tree.leaves) {
        uint32_t function = profile->tree.calls.items[leaf->call].function;
        cost_add(&row_of(counts, profile, places, function)->cpu, leaf->cost);
    }
    array_each (row, &counts->rows)
        row->weight = share_of(row->cpu, profile->total);
    for (size_t index = 0; index < events->count; index++) {
        double factor = event_counts_rank_factor(events, &events->items[index]);
        array_each (row, &counts->rows) {
            double share = share_of(row->events[index], counts->sampled[index]) * factor;
            row->weight = MAX(row->weight, share);
        }
    }
    array_sort(&counts->rows, compare_rows);
    return NULL;
}

void event_counts_deinit(struct event_counts *counts)
{
    array_each (row, &counts->rows)
        free(row->events);
    array_deinit(&counts->rows);
    free(counts->sampled);
    free(counts->totals);
}
