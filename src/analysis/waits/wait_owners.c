#include "analysis/waits/wait_owners.h"

/* The last sample of each task, among those that were kept. */
static struct map last_cpu_samples(const struct waits *waits)
{
    const struct wait_spans *spans = waits->spans;
    const struct metric *cpu = &waits->profile->table->metrics[METRIC_CPU];
    struct map samples = {0};
    size_t kept = waits->filter->times.count ? 0 : MIN(spans->cpu_count, WAIT_SPANS_CPU_SAMPLES);
    for (size_t age = kept; age; age--) {
        struct sample_group *group =
            &cpu->groups.items[spans->last_cpu[(spans->cpu_count - age) % WAIT_SPANS_CPU_SAMPLES]];
        if (group->stack)
            map_put_pointer(&samples, waits->tasks[group->thread], 0, group);
    }
    return samples;
}

/* A thread that has exited has no name to read, so its last number has only its process's. */
static void keep_earlier_names(struct waits *waits)
{
    size_t count = waits->profile->recording->threads.count;
    CLEANUP(map_deinit) struct map earlier = {0};
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        uint32_t task = waits->tasks[item->attributes->waker.thread];
        if (item->key->flags & WAIT_OWNER_EXITED && task)
            map_put(&earlier, task, 0, task);
    }
    for (uint32_t number = 1; earlier.count && number < count; number++) {
        if (waits->tasks[number] != number && map_get(&earlier, waits->tasks[number], 0))
            map_put(&earlier, waits->tasks[number], 0, number);
    }
    for (uint32_t number = 1; earlier.count && number < count; number++)
        waits->tasks[number] =
            (uint32_t)map_get(&earlier, waits->tasks[number], 0) ?: waits->tasks[number];
}

const struct wait_item *wait_owners_wait(const struct waits *waits, const struct wait_item *item)
{
    const struct wait_item *last = waits->last_waits[waits->tasks[item->attributes->waker.thread]];
    bool has_run = last && wait_is_for_cpu(last->attributes->kind) &&
                   (!last->key->stack || last->key->end != STACK_WHOLE);
    return has_run ? NULL : last;
}

static void place_owner(struct waits *waits, struct wait_item *item, const struct map *samples)
{
    struct sample_attributes attributes = *item->attributes;
    uint32_t task = waits->tasks[attributes.waker.thread];
    const struct wait_item *last = wait_owners_wait(waits, item);
    const struct sample_group *place = last ? last->key : NULL;
    if (!last && !(item->key->flags & WAIT_OWNER_EXITED))
        place = map_get_pointer(samples, task, 0);
    attributes.waker.thread = task;
    if (place && !attributes.waker.stack)
        attributes.waker = (struct waker){task, place->stack, place->end};
    item->attributes = arena_copy(&waits->storage, &attributes, sizeof(attributes));
}

void wait_owners_complete(struct waits *waits)
{
    keep_earlier_names(waits);
    CLEANUP(map_deinit) struct map samples = last_cpu_samples(waits);
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        struct wait_item *item = &waits->items[index];
        item->has_owner = item->attributes->waker.thread && item->key->flags & WAIT_HAS_OWNER;
        if (item->has_owner)
            place_owner(waits, item, &samples);
    }
}
