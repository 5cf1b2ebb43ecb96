#include "analysis/calls/call_tally.h"

bool call_tally_add(struct call_tally *tally, const struct sample *sample,
                    const struct filter *filter)
{
    if (__builtin_add_overflow(tally->total, sample->weight, &tally->total))
        return false;
    if (!sample->stack || (sample->weight && !filter_keeps_time(filter, sample->time)))
        return true;
    uint64_t origin = (uint64_t)sample->thread << 32 | sample->stack;
    uint64_t kind = (uint64_t)sample->flags << 1 | !sample->weight;
    if (!map_get(&tally->places, origin, kind)) {
        array_push(&tally->entries, (struct call_entry){0, sample->time, sample->thread,
                                                        sample->stack, sample->flags});
        map_put(&tally->places, origin, kind, tally->entries.count);
    }
    tally->entries.items[map_get(&tally->places, origin, kind) - 1].count += sample->weight;
    return true;
}

void call_tally_deinit(struct call_tally *tally)
{
    array_deinit(&tally->entries);
    map_deinit(&tally->places);
}
