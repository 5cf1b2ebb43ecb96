#include "analysis/profile.h"

static struct cost sum_of(const sample_groups *groups)
{
    struct cost total = {0};
    array_each (group, groups)
        cost_add(&total, group->cost);
    return total;
}

static bool names_interpreter(const struct profile *profile, const struct filter *filter)
{
    const struct catalog *catalog = &profile->catalog;
    const struct selection *selection = &profile->selection;
    for (uint32_t number = 0; number < catalog->functions.count; number++) {
        bool is_named =
            (filter->patterns[FILTER_FUNCTION].count && selection->functions[number]) ||
            (selection->modules && selection->modules[catalog_module_of(catalog, number)]);
        if (is_named && catalog->functions.items[number].module->interpreter)
            return true;
    }
    return false;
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
    if (!filter->hides_interpreters || names_interpreter(profile, filter)) {
        array_each (module, &profile->catalog.modules)
            module->interpreter = 0;
    }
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
