#include "analysis/ranking.h"

#include <string.h>

#include "base/intern.h"

static int compare_functions(const void *left, const void *right)
{
    const struct function_row *one = left;
    const struct function_row *other = right;
    int order = cost_compare(one->self, other->self);
    if (!order)
        order = cost_compare(one->total, other->total);
    return order ? order : function_compare(one->function, other->function);
}

static int compare_modules(const void *left, const void *right)
{
    const struct module_row *one = left;
    const struct module_row *other = right;
    int order = cost_compare(one->self, other->self);
    if (!order)
        order = cost_compare(one->total, other->total);
    return order ? order : COMPARE(one->module, other->module);
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_row *one = left;
    const struct thread_row *other = right;
    int order = cost_compare(one->cost, other->cost);
    if (!order)
        order = COMPARE(one->thread->tid, other->thread->tid);
    return order ? order : COMPARE(one->thread, other->thread);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_row *one = left;
    const struct line_row *other = right;
    int order = cost_compare(one->self, other->self);
    if (!order)
        order = strcmp(one->file, other->file);
    if (!order)
        order = COMPARE(one->line, other->line);
    return order ? order : function_compare(one->function, other->function);
}

struct cost *ranking_self_by_function(const struct profile *profile)
{
    struct cost *self = heap_allocate(profile->catalog.functions.count, sizeof(*self));
    array_each (call, &profile->tree.calls)
        cost_add(&self[call->function], call_tree_self(&profile->tree, call));
    return self;
}

function_rows ranking_of_functions(const struct profile *profile)
{
    const struct call_tree *tree = &profile->tree;
    size_t count = profile->catalog.functions.count;
    AUTO_FREE uint32_t *keys = heap_allocate(tree->calls.count, sizeof(*keys));
    AUTO_FREE uint8_t *kinds = heap_allocate(count, sizeof(*kinds));
    for (size_t call = 1; call < tree->calls.count; call++) {
        keys[call] = tree->calls.items[call].function;
        kinds[keys[call]] |= tree->calls.items[call].kinds;
    }
    AUTO_FREE struct cost *self = ranking_self_by_function(profile);
    AUTO_FREE struct cost *total = call_tree_totals(tree, keys, count);
    function_rows rows = {0};
    for (uint32_t key = 0; key < count; key++) {
        if (!cost_is_zero(total[key]))
            array_push(&rows, (struct function_row){&profile->catalog.functions.items[key], key,
                                                    self[key], total[key], kinds[key]});
    }
    array_sort(&rows, compare_functions);
    return rows;
}

module_rows ranking_of_modules(const struct profile *profile)
{
    const struct call_tree *tree = &profile->tree;
    const struct catalog_module *modules = profile->catalog.modules.items;
    size_t count = profile->catalog.modules.count;
    AUTO_FREE uint32_t *keys = heap_allocate(tree->calls.count, sizeof(*keys));
    AUTO_FREE struct cost *self = heap_allocate(count, sizeof(*self));
    for (uint32_t call = 1; call < tree->calls.count; call++) {
        keys[call] = catalog_module_of(&profile->catalog, tree->calls.items[call].function);
        cost_add(&self[keys[call]], call_tree_self(tree, &tree->calls.items[call]));
    }
    AUTO_FREE struct cost *total = call_tree_totals(tree, keys, count);
    /* "No module" needs a row only for samples that have no frame to show. */
    total[0] = self[0];
    module_rows rows = {0};
    for (size_t key = 0; key < count; key++) {
        if (!cost_is_zero(total[key]))
            array_push(&rows, (struct module_row){&modules[key], self[key], total[key]});
    }
    array_sort(&rows, compare_modules);
    return rows;
}

thread_rows ranking_of_threads(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    AUTO_FREE struct cost *costs = heap_allocate(recording->threads.count, sizeof(*costs));
    array_each (leaf, &profile->tree.leaves)
        cost_add(&costs[leaf->thread], leaf->cost);
    /* A thread that takes an earlier name again has two numbers and gets one row. */
    CLEANUP(intern_deinit) struct intern_table names = {0};
    CLEANUP(intern_deinit) struct intern_table identities = {0};
    AUTO_FREE uint64_t *ready =
        metric_by_thread(&profile->table->metrics[METRIC_RUN_DELAY], recording);
    thread_rows rows = {0};
    for (size_t number = 0; number < recording->threads.count; number++) {
        const struct thread *thread = &recording->threads.items[number];
        uint64_t counted = profile->clocks.items[number].counted;
        if (cost_is_zero(costs[number]) && !counted && !ready[number])
            continue;
        uint32_t identity[] = {thread->pid, thread->tid, intern_string(&names, thread->name),
                               intern_string(&names, thread->process_name)};
        size_t row = intern_bytes(&identities, identity, sizeof(identity)) - 1;
        if (row >= rows.count)
            array_push(&rows, (struct thread_row){.thread = thread});
        cost_add(&rows.items[row].cost, costs[number]);
        rows.items[row].counted += counted;
        if (selection_keeps(&profile->selection, (uint32_t)number, 0))
            rows.items[row].ready += ready[number];
    }
    size_t kept = 0;
    array_each (row, &rows) {
        if (!cost_is_zero(row->cost))
            rows.items[kept++] = *row;
    }
    rows.count = kept;
    array_sort(&rows, compare_threads);
    return rows;
}

line_rows ranking_of_lines(const struct profile *profile)
{
    static const struct location nowhere = {.file = ""};
    CLEANUP(intern_deinit) struct intern_table files = {0};
    CLEANUP(intern_deinit) struct intern_table identities = {0};
    line_rows rows = {0};
    array_each (leaf, &profile->tree.leaves) {
        const struct location *location = leaf->location ? leaf->location : &nowhere;
        uint32_t identity[] = {profile->tree.calls.items[leaf->call].function,
                               intern_string(&files, location->file), location->line};
        size_t row = intern_bytes(&identities, identity, sizeof(identity)) - 1;
        if (row >= rows.count)
            array_push(&rows, (struct line_row){.function = profile_function(profile, leaf->call),
                                                .file = location->file,
                                                .line = location->line});
        cost_add(&rows.items[row].self, leaf->cost);
    }
    array_sort(&rows, compare_lines);
    return rows;
}

size_t ranking_count_hot(const function_rows *rows)
{
    size_t count = 0;
    while (count < rows->count && !cost_is_zero(rows->items[count].self))
        count++;
    return count;
}
