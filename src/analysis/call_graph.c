#include "analysis/call_graph.h"

#include <string.h>

#include "base/intern.h"

static int compare_paths(const void *left, const void *right)
{
    const struct call_path *one = left;
    const struct call_path *other = right;
    int order = COMPARE(one->function, other->function);
    if (!order)
        order = cost_compare(one->cost, other->cost);
    for (uint32_t step = 0; !order && step < MIN(one->count, other->count); step++)
        order = function_compare(one->steps[step], other->steps[step]);
    if (!order && one->process && other->process)
        order = strcmp(one->process, other->process);
    if (!order)
        order = COMPARE(one->count + one->continues, other->count + other->continues);
    return order ? order : COMPARE(one->gaps, other->gaps);
}

enum ancestor {
    ANCESTOR_CALLER, /* of another function */
    ANCESTOR_CHOSEN, /* in a module that the filter names */
    ANCESTOR_USER,
};

/* By call. The last two are NULL unless the filter names modules. */
struct ancestors {
    uint32_t *caller;
    uint32_t *chosen;
    uint32_t *user;
};

static bool is_system(const struct profile *profile, uint32_t call)
{
    return profile_function(profile, call)->module->system;
}

static bool is_of_kind(const struct profile *profile, uint32_t call, enum ancestor kind)
{
    uint32_t function = profile->tree.calls.items[call].function;
    if (kind == ANCESTOR_CALLER || function < FUNCTION_LABEL_COUNT)
        return kind == ANCESTOR_CALLER;
    return kind == ANCESTOR_USER
               ? !is_system(profile, call)
               : profile->selection.modules[catalog_module_of(&profile->catalog, function)];
}

/* For each call, the nearest one of that kind above it, or 0. The caller frees them. */
static uint32_t *find_ancestors(const struct profile *profile, enum ancestor kind)
{
    const struct call *calls = profile->tree.calls.items;
    uint32_t *nearest = heap_allocate(profile->tree.calls.count, sizeof(*nearest));
    for (uint32_t call = 1; call < profile->tree.calls.count; call++) {
        uint32_t parent = calls[call].parent;
        bool counts =
            calls[parent].function != calls[call].function && is_of_kind(profile, parent, kind);
        nearest[call] = counts ? parent : nearest[parent];
    }
    return nearest;
}

call_paths call_graph_neighbours(const struct profile *profile, enum call_direction direction)
{
    const struct call_tree *tree = &profile->tree;
    CLEANUP(map_deinit) struct map pairs = {0};
    AUTO_FREE uint32_t *keys = heap_allocate(tree->calls.count, sizeof(*keys));
    AUTO_FREE uint32_t *nearest =
        direction == CALL_TO_ORIGINS ? find_ancestors(profile, ANCESTOR_USER) : NULL;
    call_paths paths = {0};
    for (uint32_t call = 1; call < tree->calls.count; call++) {
        uint32_t above = nearest ? nearest[call] : tree->calls.items[call].parent;
        if (nearest ? !is_system(profile, call) : !above)
            continue;
        uint32_t near = tree->calls.items[direction == CALL_TO_CALLEES ? above : call].function;
        const struct function *far =
            above ? profile_function(profile, direction == CALL_TO_CALLEES ? call : above)
                  : &profile->catalog.functions.items[FUNCTION_SYSTEM];
        keys[call] = (uint32_t)map_get(&pairs, near, (uintptr_t)far);
        if (keys[call])
            continue;
        array_push(&paths, (struct call_path){.function = near, .count = 1, .steps = {far}});
        keys[call] = (uint32_t)paths.count;
        map_put(&pairs, near, (uintptr_t)far, paths.count);
    }
    AUTO_FREE struct cost *totals = call_tree_totals(tree, keys, paths.count + 1);
    AUTO_FREE uint64_t *own = heap_allocate(paths.count + 1, sizeof(*own));
    for (uint32_t call = 1; call < tree->calls.count; call++)
        own[keys[call]] += call_tree_self(tree, &tree->calls.items[call]).weight;
    for (size_t index = 0; index < paths.count; index++) {
        paths.items[index].cost = totals[index + 1];
        paths.items[index].self = own[index + 1];
    }
    array_sort(&paths, compare_paths);
    return paths;
}

/* The calls that a chain shows, the nearest first. */
struct route {
    uint32_t calls[CALL_CHAIN_LENGTH];
    uint32_t count;
};

static void add_step(struct route *route, uint32_t call)
{
    /* A caller has a lower number than its callees. */
    if (call && route->count < CALL_CHAIN_LENGTH &&
        (!route->count || call < route->calls[route->count - 1]))
        route->calls[route->count++] = call;
}

static struct route plan_route(const struct ancestors *nearest, uint32_t call, bool skips)
{
    struct route route = {0};
    add_step(&route, nearest->caller[call]);
    if (skips) {
        add_step(&route, nearest->chosen[call] > nearest->user[call] ? nearest->chosen[call] : 0);
        add_step(&route, nearest->user[call]);
        add_step(&route, nearest->caller[nearest->user[call]]);
    }
    for (uint32_t step = 1; !skips && route.count == step && step < CALL_CHAIN_LENGTH; step++)
        add_step(&route, nearest->caller[route.calls[step - 1]]);
    return route;
}

call_paths call_graph_chains(const struct profile *profile)
{
    CLEANUP(intern_deinit) struct intern_table identities = {0};
    CLEANUP(intern_deinit) struct intern_table processes = {0};
    bool has_modules = profile->selection.modules;
    AUTO_FREE uint32_t *callers = find_ancestors(profile, ANCESTOR_CALLER);
    AUTO_FREE uint32_t *chosen = has_modules ? find_ancestors(profile, ANCESTOR_CHOSEN) : NULL;
    AUTO_FREE uint32_t *users = has_modules ? find_ancestors(profile, ANCESTOR_USER) : NULL;
    const struct ancestors *nearest = &(struct ancestors){callers, chosen, users};
    call_paths paths = {0};
    array_each (leaf, &profile->tree.leaves) {
        bool skips = has_modules && is_system(profile, leaf->call);
        struct route route = plan_route(nearest, leaf->call, skips);
        struct call_path path = {.function = profile->tree.calls.items[leaf->call].function};
        uint32_t identity[CALL_CHAIN_LENGTH + 3] = {path.function};
        uint32_t below = leaf->call;
        for (; path.count < route.count; below = route.calls[path.count++]) {
            uint32_t call = route.calls[path.count];
            path.steps[path.count] = profile_function(profile, call);
            path.gaps |= (call != nearest->caller[below]) << path.count;
            identity[path.count + 1] = profile->tree.calls.items[call].function;
        }
        path.continues = nearest->caller[below] != 0;
        identity[CALL_CHAIN_LENGTH + 1] = (uint32_t)path.gaps << 1 | path.continues;
        if (skips && !nearest->user[leaf->call]) {
            path.process = profile->recording->threads.items[leaf->thread].process_name;
            identity[CALL_CHAIN_LENGTH + 2] = intern_string(&processes, path.process);
        }
        size_t index = intern_bytes(&identities, identity, sizeof(identity)) - 1;
        if (index >= paths.count)
            array_push(&paths, path);
        cost_add(&paths.items[index].cost, leaf->cost);
    }
    array_sort(&paths, compare_paths);
    return paths;
}

/* The position of the first path of this function or a later one. */
static size_t first_from(const call_paths *paths, uint32_t function)
{
    size_t low = 0;
    for (size_t high = paths->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (paths->items[middle].function < function)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct call_path *call_paths_of(const call_paths *paths, uint32_t function, size_t *count)
{
    size_t first = first_from(paths, function);
    *count = first_from(paths, function + 1) - first;
    return *count ? &paths->items[first] : NULL;
}
