#include "analysis/profile.h"

static struct error *build_tree(struct profile *profile, const struct filter *filter)
{
    TRY(call_tree_init(&profile->tree, profile->recording, &profile->catalog,
                       &profile->selection.entries, filter));
    profile->total = profile->tree.calls.items[0].total;
    return NULL;
}

struct error *profile_init(struct profile *profile, const struct tally *tally,
                           const struct filter *filter, enum metric metric, struct log *log)
{
    *profile = (struct profile){.tally = tally, .recording = &tally->recording, .metric = metric};
    catalog_init(&profile->catalog, profile->recording);
    profile->clocks = cpu_clock_select(&tally->clocks, profile->recording, filter);
    TRY(selection_init(&profile->selection, tally, &profile->catalog, filter, metric, log));
    return build_tree(profile, filter);
}

struct error *profile_narrow(struct profile *profile, tally_entries entries,
                             const struct filter *filter)
{
    array_deinit(&profile->selection.entries);
    profile->selection.entries = entries;
    call_tree_deinit(&profile->tree);
    return build_tree(profile, filter);
}

void profile_deinit(struct profile *profile)
{
    call_tree_deinit(&profile->tree);
    selection_deinit(&profile->selection);
    catalog_deinit(&profile->catalog);
    array_deinit(&profile->clocks);
}
