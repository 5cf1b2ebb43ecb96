#include "vtune/dataset.h"

#include <string.h>

#include "vtune/knobs.h"

static uint32_t add_measure(struct dataset *self, const char *title, bool is_time)
{
    array_push(&self->measures,
               (struct measure){arena_copy(&self->storage, title, strlen(title)), is_time, 0});
    return (uint32_t)self->measures.count - 1;
}

static void add_fact(struct dataset *self, uint32_t measure, struct tally_entry entry,
                     double amount, const char *object)
{
    if (amount > 0)
        array_push(&self->facts, (struct fact){amount, measure, entry, .object = object});
}

static double time_of(struct cost cost, struct dataset_options options)
{
    return (double)(options.counts_samples ? cost.samples : cost.weight);
}

static const char *object_of(const struct waits *waits, const struct wait_item *item)
{
    return item->lock ? waits->locks.items[item->lock].name
                      : wait_tally_name(waits->tally, item->key->object) ?: wait_kind_key(item->kind);
}

static void add_times(struct dataset *self, struct dataset_options options)
{
    const struct input *input = self->input;
    uint32_t cpu = add_measure(self, "CPU Time", !options.counts_samples);
    array_each (entry, &input->profile.selection.entries)
        add_fact(self, cpu, *entry, time_of(entry->cost, options), NULL);
    if (!input->tally.waits.has_waits)
        return;
    uint32_t time = add_measure(self, "Wait Time", !options.counts_samples);
    bool knows_counts = input->waits.total.count > 0;
    uint32_t count = knows_counts ? add_measure(self, "Wait Count", false) : 0;
    array_each (passed, &input->waits.passed) {
        const struct wait_item *item = *passed;
        if (wait_is_for_cpu(item->kind))
            continue;
        struct tally_entry entry = tally_entry_of_wait(item->key, &item->sum);
        add_fact(self, time, entry, time_of(entry.cost, options), object_of(&input->waits, item));
        add_fact(self, count, entry, item->sum.count, object_of(&input->waits, item));
    }
}

static void add_events(struct dataset *self, struct dataset_options options)
{
    array_each (event, &self->input->tally.events.events) {
        if (!event->is_counted)
            continue;
        AUTO_FREE char *title =
            heap_format("Hardware Event %sCount:%s", options.counts_samples ? "Sample " : "",
                        vtune_event_name(event->name));
        uint32_t measure = add_measure(self, title, false);
        array_each (entry, &event->entries) {
            uint64_t samples = entry->is_unsampled ? 0 : entry->cost.samples;
            add_fact(self, measure, tally_entry_of_event(entry),
                     (double)(options.counts_samples ? samples : entry->cost.weight), NULL);
        }
    }
}

/* Leaves each frame the one function that holds its code. */
static void drop_inlined(struct input *input)
{
    for (size_t number = 1; number < input->tally.recording.frames.count; number++) {
        struct frame_name *name = &input->tally.recording.frames.items[number].name;
        struct catalog_frame *frame = &input->profile.catalog.frames[number];
        if (frame->count < 2)
            continue;
        name->locations += name->count - 1;
        frame->functions += frame->count - 1;
        name->count = frame->count = 1;
    }
}

/* A function that is only ever inlined has the start of one that holds it. */
static void find_homes(struct dataset *self)
{
    const struct profile *profile = &self->input->profile;
    self->homes = heap_allocate(profile->catalog.functions.count, sizeof(*self->homes));
    for (size_t number = 1; number < profile->recording->frames.count; number++) {
        const struct recorded_frame *recorded = &profile->recording->frames.items[number];
        const struct frame_name *name = &recorded->name;
        const struct catalog_frame *frame = &profile->catalog.frames[number];
        bool is_generated =
            profile->recording->modules.items[recorded->frame.module].kind == MODULE_JIT;
        for (uint32_t index = 0; index < frame->count; index++) {
            uint64_t rank = (index + 1 == frame->count ? UINT64_MAX : UINT64_MAX / 2) -
                            MIN(recorded->frame.offset - name->start, UINT32_MAX);
            struct function_home *home = &self->homes[frame->functions[index]];
            const char *file = name->count ? name->locations[index].file : "";
            if (rank > home->rank)
                *home = (struct function_home){*file ? file : home->file,
                                               is_generated ? 0 : name->start, rank};
        }
    }
}

struct error *dataset_arrange(struct dataset *dataset)
{
    const struct input *input = dataset->input;
    AUTO_ARRAY tally_entries entries = {0};
    array_each (measure, &dataset->measures)
        measure->total = 0;
    /* The tree only hands an entry's thread on to its leaf, so that can carry the fact's index. */
    array_each (fact, &dataset->facts) {
        struct tally_entry entry = fact->entry;
        entry.thread = (uint32_t)entries.count;
        entry.cost = fact->measure ? (struct cost){1, 0} : entry.cost;
        array_push(&entries, entry);
        dataset->measures.items[fact->measure].total += fact->amount;
    }
    call_tree_deinit(&dataset->tree);
    TRY(call_tree_init(&dataset->tree, input->profile.recording, &input->profile.catalog, &entries,
                       &input->filter));
    array_each (leaf, &dataset->tree.leaves) {
        dataset->facts.items[leaf->thread].call = leaf->call;
        dataset->facts.items[leaf->thread].location = leaf->location;
    }
    return NULL;
}

struct error *dataset_init(struct dataset *dataset, struct input *input,
                           struct dataset_options options)
{
    *dataset = (struct dataset){.input = input};
    if (options.hides_inlined)
        drop_inlined(input);
    find_homes(dataset);
    (options.of_events ? add_events : add_times)(dataset, options);
    if (!dataset->measures.count)
        return error_add(error_new("none of the events in %s could be counted", input->path),
                         "-report hotspots has its CPU time");
    return dataset_arrange(dataset);
}

double *dataset_by_call(const struct dataset *dataset, size_t measure, bool with_callees)
{
    double *amounts = heap_allocate(dataset->tree.calls.count, sizeof(*amounts));
    array_each (fact, &dataset->facts)
        amounts[fact->call] += fact->measure == measure ? fact->amount : 0;
    for (size_t call = dataset->tree.calls.count - 1; with_callees && call > 0; call--)
        amounts[dataset->tree.calls.items[call].parent] += amounts[call];
    return amounts;
}

void dataset_deinit(struct dataset *dataset)
{
    array_deinit(&dataset->measures);
    array_deinit(&dataset->facts);
    call_tree_deinit(&dataset->tree);
    free(dataset->homes);
    arena_deinit(&dataset->storage);
}
