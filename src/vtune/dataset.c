#include "vtune/dataset.h"

#include <string.h>

#include "model/counter.h"
#include "vtune/knobs.h"

static uint32_t add_measure(struct dataset *self, const char *title, bool is_time)
{
    array_push(&self->measures,
               (struct measure){arena_copy(&self->storage, title, strlen(title)), is_time, 0});
    return (uint32_t)self->measures.count - 1;
}

static void add_measurement(struct dataset *self, uint32_t measure, struct sample_group group,
                            double amount, const char *object)
{
    if (amount > 0)
        array_push(&self->measurements,
                   (struct measurement){amount, measure, group, .object = object});
}

static double time_of(struct cost cost, struct dataset_options options)
{
    return (double)(options.counts_samples ? cost.samples : cost.weight);
}

static const char *object_of(const struct waits *waits, const struct wait_item *item)
{
    return waits_target(waits, item) ?: wait_kind_key(item->kind);
}

static void add_times(struct dataset *self, struct dataset_options options)
{
    const struct query *query = self->query;
    uint32_t cpu = add_measure(self, "CPU Time", !options.counts_samples);
    array_each (group, &query->profile.selection.groups)
        add_measurement(self, cpu, *group, time_of(group->cost, options), NULL);
    if (!sample_table_has_waits(&query->table))
        return;
    uint32_t time = add_measure(self, "Wait Time", !options.counts_samples);
    bool knows_counts = query->waits.total.count > 0;
    uint32_t count = knows_counts ? add_measure(self, "Wait Count", false) : 0;
    array_each (passed, &query->waits.passed) {
        const struct wait_item *item = *passed;
        if (wait_is_for_cpu(item->kind))
            continue;
        struct sample_group group = wait_item_group(item);
        add_measurement(self, time, group, time_of(group.cost, options),
                        object_of(&query->waits, item));
        add_measurement(self, count, group, item->sum.count, object_of(&query->waits, item));
    }
}

static void add_events(struct dataset *self, struct dataset_options options)
{
    array_each (event, &self->query->table.events) {
        if (!event->is_present)
            continue;
        AUTO_FREE char *title =
            heap_format("Hardware Event %sCount:%s", options.counts_samples ? "Sample " : "",
                        vtune_event_name(event->name));
        uint32_t measure = add_measure(self, title, false);
        array_each (group, &event->groups) {
            uint64_t samples = group->flags & COUNTER_UNSAMPLED ? 0 : group->cost.samples;
            add_measurement(self, measure, *group,
                            (double)(options.counts_samples ? samples : group->cost.weight), NULL);
        }
    }
}

/* Leaves each frame the one function that holds its code. */
static void drop_inlined(struct query *query)
{
    for (size_t number = 1; number < query->table.recording.frames.count; number++) {
        struct frame_name *name = &query->table.recording.frames.items[number].name;
        struct catalog_frame *frame = &query->profile.catalog.frames[number];
        if (frame->count < 2)
            continue;
        name->locations += name->count - 1;
        frame->functions += frame->count - 1;
        name->count = frame->count = 1;
    }
}

/* A function that is only ever inlined has the start of one that holds it. */
static void find_origins(struct dataset *self)
{
    const struct profile *profile = &self->query->profile;
    self->origins = heap_allocate(profile->catalog.functions.count, sizeof(*self->origins));
    for (size_t number = 1; number < profile->recording->frames.count; number++) {
        const struct recorded_frame *recorded = &profile->recording->frames.items[number];
        const struct frame_name *name = &recorded->name;
        const struct catalog_frame *frame = &profile->catalog.frames[number];
        bool is_generated =
            profile->recording->modules.items[recorded->frame.module].kind == MODULE_JIT;
        for (uint32_t index = 0; index < frame->count; index++) {
            uint64_t rank = (index + 1 == frame->count ? UINT64_MAX : UINT64_MAX / 2) -
                            MIN(recorded->frame.offset - name->start, UINT32_MAX);
            struct function_origin *origin = &self->origins[frame->functions[index]];
            const char *file = name->count ? name->locations[index].file : "";
            if (rank > origin->rank)
                *origin = (struct function_origin){*file ? file : origin->file,
                                                   is_generated ? 0 : name->start, rank};
        }
    }
}

struct error *dataset_arrange(struct dataset *dataset)
{
    struct profile *profile = &dataset->query->profile;
    sample_groups groups = {0};
    array_reserve(&groups, dataset->measurements.count);
    array_each (measure, &dataset->measures)
        measure->total = 0;
    array_each (measurement, &dataset->measurements) {
        struct sample_group group = measurement->group;
        /* Only the first measure weighs in the tree. */
        group.cost = measurement->measure ? (struct cost){1, 0} : group.cost;
        array_push(&groups, group);
        dataset->measures.items[measurement->measure].total += measurement->amount;
    }
    profile_replace_groups(profile, groups);
    TRY(profile_build_tree(profile, &dataset->query->filter));
    for (size_t index = 0; index < groups.count; index++) {
        dataset->measurements.items[index].call = profile->tree.leaves.items[index].call;
        dataset->measurements.items[index].location = profile->tree.leaves.items[index].location;
    }
    return NULL;
}

struct error *dataset_init(struct dataset *dataset, struct query *query,
                           struct dataset_options options)
{
    *dataset = (struct dataset){query, .caveats = caveats_of(query)};
    if (options.hides_inlined)
        drop_inlined(query);
    find_origins(dataset);
    (options.of_events ? add_events : add_times)(dataset, options);
    if (!dataset->measures.count)
        return error_add(error_new("none of the events in %s could be counted", query->path),
                         "-report hotspots has its CPU time");
    return dataset_arrange(dataset);
}

double *dataset_by_call(const struct dataset *dataset, size_t measure, bool with_callees)
{
    double *amounts = heap_allocate(dataset_tree(dataset)->calls.count, sizeof(*amounts));
    array_each (measurement, &dataset->measurements)
        amounts[measurement->call] += measurement->measure == measure ? measurement->amount : 0;
    for (size_t call = dataset_tree(dataset)->calls.count - 1; with_callees && call > 0; call--)
        amounts[dataset_tree(dataset)->calls.items[call].parent] += amounts[call];
    return amounts;
}

void dataset_deinit(struct dataset *dataset)
{
    array_deinit(&dataset->measures);
    array_deinit(&dataset->measurements);
    caveats_deinit(&dataset->caveats);
    free(dataset->origins);
    arena_deinit(&dataset->storage);
}
