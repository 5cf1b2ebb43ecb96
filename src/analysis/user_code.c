#include "analysis/user_code.h"

#include "analysis/system_code.h"
#include "analysis/waits/wait_rules.h"

enum {
    /* Bounds the cost of a stack. No framework puts more calls below the application's. */
    MAX_CALLS = 1024,
};

enum ownership {
    OWNER_UNKNOWN,
    OWNER_LIBRARY,
    OWNER_USER,
};

struct search {
    const struct profile *profile;
    uint8_t *owners;     /* enum ownership, by function */
    uint8_t best_origin; /* of any module */
};

static bool is_users(struct search *search, uint32_t number)
{
    const struct function *function = &search->profile->catalog.functions.items[number];
    if (!search->owners[number])
        search->owners[number] = !function->module->name || function->module->system ||
                                         function->module->kind == MODULE_UNSAMPLED ||
                                         wait_rule_is_library_code(function)
                                     ? OWNER_LIBRARY
                                     : OWNER_USER;
    return search->owners[number] == OWNER_USER;
}

/* The innermost of those that are nearest to the application, or 0. The outermost function of a
 * runtime may be no more than the script that starts an installed server. */
static uint32_t search_outwards(struct search *search, uint32_t leaf)
{
    const struct profile *profile = search->profile;
    uint32_t best = 0;
    uint32_t of_application = 0;
    int best_origin = -1;
    for (uint32_t call = leaf, steps = 0; call && steps < MAX_CALLS;
         call = profile->tree.calls.items[call].parent, steps++) {
        uint32_t function = profile->tree.calls.items[call].function;
        const struct catalog_module *module = profile->catalog.functions.items[function].module;
        if (of_application && module->runtime)
            return of_application;
        if (!is_users(search, function))
            continue;
        if (search->best_origin != ORIGIN_APPLICATION && module->origin == search->best_origin)
            return function;
        of_application = module->origin == ORIGIN_APPLICATION ? function : of_application;
        if (MIN(module->origin, ORIGIN_INSTALLED_PACKAGE) > best_origin) {
            best = function;
            best_origin = MIN(module->origin, ORIGIN_INSTALLED_PACKAGE);
        }
    }
    return best;
}

static int compare_rows(const void *left, const void *right)
{
    const struct user_function *one = left;
    const struct user_function *other = right;
    return COMPARE(other->cost.weight, one->cost.weight) ?: COMPARE(one->function, other->function);
}

user_functions user_code_of(const struct profile *profile)
{
    size_t function_count = profile->catalog.functions.count;
    AUTO_FREE uint8_t *owners = heap_allocate(function_count, sizeof(*owners));
    struct search search = {profile, owners, ORIGIN_UNKNOWN};
    array_each (module, &profile->catalog.modules)
        search.best_origin = MAX(search.best_origin, module->system ? 0 : module->origin);
    AUTO_FREE uint32_t *row_numbers = heap_allocate(function_count, sizeof(*row_numbers));
    CLEANUP(map_deinit) struct map below = {0}; /* (function, leaf) -> weight */
    user_functions rows = {0};
    array_reserve(&rows, 1);
    const struct call_tree *tree = &profile->tree;
    for (uint32_t call = 1; call < tree->calls.count; call++) {
        struct cost cost = call_tree_self(tree, &tree->calls.items[call]);
        if (cost_is_zero(cost))
            continue;
        uint32_t leaf = tree->calls.items[call].function;
        uint32_t user = search_outwards(&search, call);
        uint32_t function = user ?: leaf;
        if (!row_numbers[function]) {
            array_push(&rows, (struct user_function){function, .is_users = user});
            row_numbers[function] = (uint32_t)rows.count;
        }
        struct user_function *row = &rows.items[row_numbers[function] - 1];
        cost_add(&row->cost, cost);
        if (function == leaf) {
            row->self += cost.weight;
            continue;
        }
        uint64_t weight = map_get(&below, function, leaf) + cost.weight;
        map_put(&below, function, leaf, weight);
        if (weight > row->in_main_leaf) {
            row->main_leaf = leaf;
            row->in_main_leaf = weight;
        }
    }
    array_sort(&rows, compare_rows);
    return rows;
}
