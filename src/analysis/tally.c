#include "analysis/tally.h"

#include <string.h>

#include "analysis/aggregation_key.h"
#include "base/map.h"

enum {
    FIRST_CAPACITY = 1024,
    BATCH_SIZE = 64,
};

/* A hash table of entries, in which one that costs nothing is free. With many threads and stacks it
 * outgrows the processor's caches, so samples wait in a batch while their slots are fetched. */
struct counter {
    struct sample_sink sink;
    const struct filter *filter;
    struct tally *tally;
    struct sample_sink *listener;
    struct aggregation_key aggregation_key;
    struct tally_entry *slots;
    size_t capacity;
    size_t used;
    struct tally_entry batch[BATCH_SIZE];
    size_t waiting;
    uint64_t weight; /* of all samples, so that no sum of them can overflow unseen */
    bool overflowed;
    bool expects_waits;
};

static size_t home_of(const struct counter *counter, const struct tally_entry *entry)
{
    /* The table's randomised address is the seed, so that no file can be made to collide. */
    uint64_t key = (uint64_t)entry->thread << 32 | entry->stack;
    return map_mix(map_mix(key ^ (uintptr_t)counter->slots) + entry->end) & (counter->capacity - 1);
}

static void merge(struct counter *counter, const struct tally_entry *entry)
{
    for (size_t index = home_of(counter, entry);; index = (index + 1) & (counter->capacity - 1)) {
        struct tally_entry *slot = &counter->slots[index];
        if (cost_is_zero(slot->cost)) {
            *slot = *entry;
            counter->used++;
            return;
        }
        if (slot->stack == entry->stack && slot->thread == entry->thread &&
            slot->end == entry->end) {
            cost_add(&slot->cost, entry->cost);
            return;
        }
    }
}

static void merge_batch(struct counter *counter)
{
    for (size_t index = 0; index < counter->waiting; index++)
        __builtin_prefetch(&counter->slots[home_of(counter, &counter->batch[index])]);
    for (size_t index = 0; index < counter->waiting; index++)
        merge(counter, &counter->batch[index]);
    counter->waiting = 0;
}

static void enqueue(struct counter *counter, struct tally_entry entry)
{
    counter->batch[counter->waiting++] = entry;
    if (counter->waiting == BATCH_SIZE)
        merge_batch(counter);
}

static void grow(struct counter *counter)
{
    AUTO_FREE struct tally_entry *old = counter->slots;
    size_t old_capacity = counter->capacity;
    counter->capacity = old_capacity ? old_capacity * 2 : FIRST_CAPACITY;
    counter->slots = heap_allocate(counter->capacity, sizeof(*counter->slots));
    counter->used = 0;
    for (size_t index = 0; index < old_capacity; index++) {
        if (!cost_is_zero(old[index].cost))
            enqueue(counter, old[index]);
    }
}

static void count_sample(struct sample_sink *sink, const struct sample *sample)
{
    struct counter *counter = CONTAINER_OF(sink, struct counter, sink);
    struct tally *tally = counter->tally;
    if (sample->kind == SAMPLE_CPU_CLOCK) {
        cpu_clock_add_sample(&tally->clocks, sample);
        counter->overflowed |= __builtin_add_overflow(
            counter->weight, MAX(sample->weight, sample->explained), &counter->weight);
        return;
    }
    tally->sample_count++;
    if (sample->kind == SAMPLE_EVENT) {
        event_tally_add(&tally->events, sample, counter->filter);
        tally->first_time = MIN(tally->first_time, sample->time);
        tally->last_time = MAX(tally->last_time, sample->time);
    }
    if (counter->listener)
        counter->listener->on_sample(counter->listener, sample);
    if (sample->kind == SAMPLE_CALL)
        counter->overflowed |= !call_tally_add(&tally->calls, sample, counter->filter);
    if (sample->kind == SAMPLE_CALL || sample->kind == SAMPLE_EVENT)
        return;
    struct cost cost = {.samples = !sample_is_unsampled(sample), .weight = sample->weight};
    counter->overflowed |= __builtin_add_overflow(counter->weight, cost.weight, &counter->weight);
    tally->first_time = MIN(tally->first_time, sample->time);
    tally->last_time = MAX(tally->last_time, sample->time);
    if (sample->kind == SAMPLE_WAIT)
        cost_add(&tally->wait_total, cost);
    if (sample->kind != SAMPLE_CPU) {
        wait_tally_add(&tally->waits, sample, counter->filter);
        return;
    }
    if (cost_is_zero(tally->total))
        counter->expects_waits =
            strcmp(tally->recording.header.analysis, analysis_names[ANALYSIS_HOTSPOTS]) != 0;
    cost_add(&tally->total, cost);
    if (cost_is_zero(cost) || !filter_keeps_time(counter->filter, sample->time))
        return;
    struct tally_entry entry = {cost, sample->thread, sample->stack, sample->end};
    /* An account of waits follows each thread, whatever the view. */
    if (counter->expects_waits || tally->waits.has_waits)
        wait_tally_add_tick(&tally->waits, sample, tally->recording.header.period);
    else
        aggregation_key_coarsen(&counter->aggregation_key, &tally->recording, &entry);
    if (counter->used * 2 >= counter->capacity)
        grow(counter);
    enqueue(counter, entry);
}

/* Turns the table into the tally's array. */
static void hand_over(struct counter *counter)
{
    merge_batch(counter);
    size_t count = 0;
    for (size_t index = 0; index < counter->capacity; index++) {
        if (!cost_is_zero(counter->slots[index].cost))
            counter->slots[count++] = counter->slots[index];
    }
    struct tally_entry *entries = heap_resize(counter->slots, count + 1, sizeof(*entries));
    counter->tally->entries = (tally_entries){entries, count, count + 1};
}

struct error *tally_read(struct recording_set *set, const struct filter *filter,
                         struct sample_sink *listener, struct tally *tally)
{
    *tally = (struct tally){.set = set, .first_time = UINT64_MAX};
    const char *path = set->paths.items[0];
    struct counter counter = {.sink = {count_sample},
                              .filter = filter,
                              .tally = tally,
                              .listener = listener,
                              .aggregation_key.filter = filter};
    struct error *error = recording_set_read(set, &counter.sink, &tally->recording);
    hand_over(&counter);
    aggregation_key_deinit(&counter.aggregation_key);
    event_tally_finish(&tally->events);
    /* An analysis would take several times the memory of the tables. */
    if (!error && tally->recording.is_too_large)
        return error_add(error_new("cannot read %s: %s", path, tally->recording.damage),
                         "stackout writes no such file; copy the original again");
    if (!error && tally->events.overflowed)
        return error_new("cannot read %s: its samples claim more events than 64 bits hold", path);
    if (!error && counter.overflowed)
        return error_new("cannot read %s: its samples claim over 584 years of CPU time", path);
    return error;
}

void tally_deinit(struct tally *tally)
{
    recording_deinit(&tally->recording);
    array_deinit(&tally->entries);
    array_deinit(&tally->clocks);
    wait_tally_deinit(&tally->waits);
    call_tally_deinit(&tally->calls);
    event_tally_deinit(&tally->events);
}

void tally_weigh_event(struct tally *tally, const struct tallied_event *event)
{
    tally->event = event->name;
    tally->total = event->total;
    tally->entries.count = 0;
    array_each (entry, &event->entries)
        array_push(&tally->entries, tally_entry_of_event(entry));
}

uint64_t *tally_samples_through(const struct recording *recording, const tally_entries *entries)
{
    uint64_t *samples = heap_allocate(recording->stacks.count, sizeof(*samples));
    array_each (entry, entries)
        samples[entry->stack] += MAX(entry->cost.samples, 1);
    for (size_t node = recording->stacks.count - 1; node > 0; node--)
        samples[recording->stacks.items[node].parent] += samples[node];
    return samples;
}
