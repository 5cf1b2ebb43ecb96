#include "analysis/diff/batches.h"

#include <strings.h>

#include "os/os.h"

_Static_assert(WAIT_KIND_COUNT <= 256 && STACK_END_COUNT <= 256, "each has a byte of a key");

static uint64_t origin_of(uint32_t thread, uint32_t stack)
{
    return (uint64_t)thread << 32 | stack;
}

static void add_entry(struct diff_batches *batches, struct diff_entry entry)
{
    uint64_t origin = origin_of(entry.tallied.thread, entry.tallied.stack);
    uint64_t rest = (uint64_t)entry.batch << 16 | entry.kind << 8 | entry.tallied.end;
    uint64_t place = map_get(&batches->places, origin, rest);
    if (place) {
        cost_add(&batches->entries.items[place - 1].tallied.cost, entry.tallied.cost);
        return;
    }
    array_push(&batches->entries, entry);
    map_put(&batches->places, origin, rest, batches->entries.count);
}

static void reach(struct diff_batches *batches, uint64_t last_time)
{
    batches->length = MAX(batches->length, last_time + 1);
    unsigned doublings = 0;
    for (; last_time / batches->width >= DIFF_MAX_BATCHES; doublings++)
        batches->width *= 2;
    if (!doublings)
        return;
    size_t count = batches->entries.count;
    batches->entries.count = 0;
    map_deinit(&batches->places);
    for (size_t index = 0; index < count; index++) {
        struct diff_entry entry = batches->entries.items[index];
        entry.batch = (uint32_t)((uint64_t)entry.batch >> doublings);
        add_entry(batches, entry);
    }
}

/* What lasts is spread over its batches. Time outside the filter's ranges is closed up. */
static void take_sample(struct sample_sink *sink, const struct sample *sample)
{
    struct diff_batches *batches = CONTAINER_OF(sink, struct diff_batches, sink);
    if (sample->kind != batches->kind || !sample->weight ||
        (batches->event && strcasecmp(sample->event, batches->event) != 0))
        return;
    bool lasts = sample->kind == SAMPLE_WAIT;
    uint64_t extent = !lasts ? 1 : sample->wait.length ?: sample->weight;
    uint64_t from = filter_overlap(batches->filter, 0, sample->time);
    uint64_t kept = MIN(filter_overlap(batches->filter, sample->time, extent), UINT64_MAX - from);
    if (!kept)
        return;
    reach(batches, from + kept - 1);
    uint64_t given = 0;
    for (uint64_t done = 0; done < kept;) {
        uint64_t at = from + done;
        struct cost cost = {.samples = !done && !sample_is_unsampled(sample)};
        done += MIN(kept - done, batches->width - at % batches->width);
        cost.weight = (uint64_t)((__uint128_t)sample->weight * done / extent) - given;
        given += cost.weight;
        add_entry(batches, (struct diff_entry){{cost, sample->thread, sample->stack, sample->end},
                                               lasts ? sample->wait.kind : WAIT_OTHER,
                                               (uint32_t)(at / batches->width)});
    }
}

void diff_batches_init(struct diff_batches *batches, const struct filter *filter,
                       enum sample_kind kind, const char *event)
{
    *batches = (struct diff_batches){{take_sample}, filter, kind, event, .width = MICROSECOND};
}

void diff_batches_deinit(struct diff_batches *batches)
{
    array_deinit(&batches->entries);
    map_deinit(&batches->places);
}

void diff_batches_finish(struct diff_batches *batches, const struct profile *profile,
                         const struct waits *waits)
{
    uint64_t length = filter_overlap(batches->filter, 0, profile->recording->progress.duration);
    if (length)
        reach(batches, length - 1);
    map_deinit(&batches->places);
    CLEANUP(map_deinit) struct map busy = {0};
    for (size_t index = 0; waits && index < waits->passed.count; index++) {
        const struct wait_item *item = waits->passed.items[index];
        if (!item->idle)
            map_put(&busy, origin_of(item->key->thread, item->key->stack), item->key->kind, true);
    }
    size_t kept = 0;
    array_each (entry, &batches->entries) {
        uint64_t origin = origin_of(entry->tallied.thread, entry->tallied.stack);
        if (profile->selection.threads[entry->tallied.thread] &&
            (!waits || map_get(&busy, origin, entry->kind)))
            batches->entries.items[kept++] = *entry;
    }
    batches->entries.count = kept;
}

uint64_t diff_batches_duration(const struct diff_batches *batches, uint32_t batch)
{
    if (batch > batches->length / batches->width)
        return 0;
    return MIN(batches->width, batches->length - batch * batches->width);
}
