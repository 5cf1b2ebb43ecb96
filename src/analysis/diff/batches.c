#include "analysis/diff/batches.h"

static uint64_t origin_of(const struct sample_group *group)
{
    return (uint64_t)group->thread << 32 | group->stack;
}

void diff_batches_select(struct time_bins *batches, const struct profile *profile,
                         const struct waits *waits)
{
    CLEANUP(map_deinit) struct map busy = {0};
    for (size_t index = 0; waits && index < waits->passed.count; index++) {
        const struct wait_item *item = waits->passed.items[index];
        if (!item->idle)
            map_put(&busy, origin_of(item->key), item->attributes->kind, true);
    }
    size_t kept = 0;
    array_each (group, &batches->groups) {
        if (profile->selection.threads[group->thread] &&
            (!waits || map_get(&busy, origin_of(group),
                               sample_table_attributes(profile->table, group)->kind)))
            batches->groups.items[kept++] = *group;
    }
    batches->groups.count = kept;
}
