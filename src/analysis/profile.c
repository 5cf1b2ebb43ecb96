#include "analysis/profile.h"

static struct cost sum_of(const sample_groups *groups)
{
    struct cost total = {0};
    array_each (group, groups)
        cost_add(&total, group->cost);
    return total;
}

struct error *profile_init(struct profile *profile, const struct sample_table *table,
                           const struct filter *filter, enum selection_scope scope, struct log *log)
{
    *profile =
        (struct profile){table, &table->recording, table->weighed, scope, .frames = filter->frames};
    catalog_init(&profile->catalog, profile->recording);
    profile->clocks = cpu_clock_select(table, filter);
    TRY(selection_init(&profile->selection, table, &profile->catalog, filter, scope, log));
    profile->total = sum_of(&profile->selection.groups);
    return NULL;
}

void profile_replace_groups(struct profile *profile, sample_groups groups)
{
    array_deinit(&profile->selection.groups);
    profile->selection.groups = groups;
    profile->total = sum_of(&groups);
    call_tree_deinit(&profile->tree);
}

struct error *profile_build_tree(struct profile *profile, const struct filter *filter)
{
    struct filter shown = *filter;
    shown.frames = profile->frames;
    return call_tree_init(&profile->tree, profile->recording, &profile->catalog,
                          &profile->selection.groups, &shown);
}

void profile_deinit(struct profile *profile)
{
    call_tree_deinit(&profile->tree);
    selection_deinit(&profile->selection);
    catalog_deinit(&profile->catalog);
    array_deinit(&profile->clocks);
}
