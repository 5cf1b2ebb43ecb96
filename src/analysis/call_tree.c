#include "analysis/call_tree.h"

#include "base/tree_index.h"

enum {
    /* Inlining multiplies a recording's stack nodes, so a small file could fill any memory. */
    MAX_MILLIONS_OF_CALLS = 50,
    MAX_NUMBERS = 1 << 24, /* of functions and of frames; a reader's tables hold fewer */
};

_Static_assert(FRAME_MAX_LOCATIONS <= 1 << 7 && CODE_KIND_COUNT <= 8, "they must fit struct call");

struct builder {
    struct call_tree *tree;
    const struct recording *recording;
    const struct catalog *catalog;
    const struct filter *filter;
    struct map branches;
    /* By stack node, once its frames are expanded and filtered: */
    uint32_t *calls;
    const struct location **locations; /* of the last function shown; NULL if all are shown */
};

struct sibling {
    struct cost total;
    const struct function *function;
    uint32_t parent;
    uint32_t call;
};

/* What tells a call from the other callees of its caller. */
static uint64_t key_of(const struct builder *builder, const struct call *call)
{
    return (uint64_t)call->frame << 40 | (uint64_t)call->function << 16 | call->level << 9 |
           call->inlined << 8 | (builder->filter->splits_kinds ? call->kinds : 0);
}

static inline uint32_t callee_of(struct builder *builder, struct call callee)
{
    struct call_tree *tree = builder->tree;
    const struct call *next = &tree->calls.items[callee.parent + 1];
    uint64_t key = key_of(builder, &callee);
    bool is_next = callee.parent + 1 < tree->calls.count && next->parent == callee.parent &&
                   key_of(builder, next) == key;
    uint32_t call =
        tree_index_child(&builder->branches, tree->calls.count, callee.parent, key, is_next);
    if (call == tree->calls.count)
        array_push(&tree->calls, callee);
    else
        tree->calls.items[call].kinds |= callee.kinds;
    return call;
}

static uint32_t label_below(struct builder *builder, uint32_t parent, uint32_t label)
{
    return callee_of(builder, (struct call){parent, .function = label, .kinds = 1 << CODE_PLAIN});
}

static const struct catalog_module *module_of_call(const struct builder *builder, uint32_t call)
{
    return builder->catalog->functions.items[builder->tree->calls.items[call].function].module;
}

/* Whether the filter shows the function as a callee of the last call that it has shown. */
static bool is_shown(const struct builder *builder, uint32_t function, uint32_t caller)
{
    const struct catalog_module *module = builder->catalog->functions.items[function].module;
    enum filter_frames frames = builder->filter->frames;
    if (module->interpreter && module->interpreter == module_of_call(builder, caller)->runtime) {
        builder->tree->hides_interpreter = true;
        return false;
    }
    if (frames == FILTER_FRAMES_ALL || !module->system)
        return true;
    const struct catalog_module *above = module_of_call(builder, caller);
    return frames == FILTER_FRAMES_USER_PLUS_ONE && above->name && !above->system;
}

static void descend(struct builder *builder, size_t node)
{
    const struct stack_node *nodes = builder->recording->stacks.items;
    const struct catalog_frame *listed = builder->catalog->frames;
    uint32_t number = nodes[node].frame, parent = nodes[node].parent;
    const struct catalog_frame *frame = &listed[number];
    const struct frame_name *name = &builder->recording->frames.items[number].name;
    uint32_t call = builder->calls[parent];
    const struct location *location = builder->locations ? builder->locations[parent] : NULL;
    for (uint32_t index = frame->count; index-- > 0;) {
        uint32_t function = frame->functions[index];
        if (is_shown(builder, function, call)) {
            struct call callee = {call, .function = function, .kinds = 1U << name->kind,
                                  .inlined = index + 1 < frame->count};
            if (builder->filter->splits_frames) {
                callee.frame = number;
                callee.level = frame->count - 1 - index;
            }
            call = callee_of(builder, callee);
            location = name->count ? &name->locations[index] : NULL;
        }
    }
    builder->calls[node] = call;
    if (builder->locations)
        builder->locations[node] = location;
}

static const struct location *location_of(const struct builder *builder, uint32_t node)
{
    if (builder->locations)
        return builder->locations[node];
    const struct recording *recording = builder->recording;
    const struct frame_name *name =
        &recording->frames.items[recording->stacks.items[node].frame].name;
    return node && name->count ? name->locations : NULL;
}

/* The result lasts until the next call. */
static struct call_costs *own_costs(struct call_tree *tree, struct call *call)
{
    if (!call->owns_costs) {
        array_push(&tree->costs, (struct call_costs){.total = call_tree_total(tree, call)});
        call->costs = tree->costs.count - 1;
        call->owns_costs = true;
    }
    return &tree->costs.items[call->costs];
}

static bool is_cut(const struct sample_group *group)
{
    return group->end != STACK_WHOLE;
}

/* Marks the nodes on the stacks that are cut, or on those that are whole. Node 0 is marked if there
 * is any such stack. The caller frees the result. */
static bool *mark_nodes(const struct recording *recording, const sample_groups *groups, bool cut)
{
    bool *is_used = heap_allocate(recording->stacks.count, sizeof(*is_used));
    array_each (group, groups)
        is_used[group->stack] |= is_cut(group) == cut;
    for (size_t node = recording->stacks.count - 1; node > 0; node--)
        is_used[recording->stacks.items[node].parent] |= is_used[node];
    return is_used;
}

/* Adds the groups whose stacks are cut, or those whose stacks are whole. */
static struct error *add_stacks(struct builder *builder, const sample_groups *groups, bool cut)
{
    const struct recording *recording = builder->recording;
    const struct stack_node *nodes = recording->stacks.items;
    AUTO_FREE bool *is_used = mark_nodes(recording, groups, cut);
    if (!is_used[0])
        return NULL;
    uint64_t max_calls = builder->tree->calls.count;
    for (size_t node = 1; node < recording->stacks.count; node++)
        max_calls += is_used[node] ? builder->catalog->frames[nodes[node].frame].count : 0;
    if (max_calls > MAX_MILLIONS_OF_CALLS * 1000000ULL)
        return error_add(error_new("the samples have over %d million distinct call paths",
                                   MAX_MILLIONS_OF_CALLS),
                         "choose fewer of them with --time, --process or --thread");

    struct call_tree *tree = builder->tree;
    array_reserve(&tree->calls, max_calls + 2); /* with the labels */
    uint32_t base = builder->calls[0] = cut ? label_below(builder, 0, FUNCTION_TRUNCATED) : 0;
    for (size_t node = 1; node < recording->stacks.count; node++) {
        if (is_used[node])
            descend(builder, node);
    }
    array_each (group, groups) {
        if (is_cut(group) != cut)
            continue;
        uint32_t call = builder->calls[group->stack];
        if (group->stack && call == base)
            call = label_below(builder, base, FUNCTION_SYSTEM);
        else if (!call)
            call = label_below(builder, base, FUNCTION_NO_FRAMES);
        struct call_costs *costs = own_costs(tree, &tree->calls.items[call]);
        cost_add(&costs->self, group->cost);
        cost_add(&costs->total, group->cost);
        tree->leaves.items[group - groups->items] = (struct call_leaf){
            group->cost, location_of(builder, group->stack), group->thread, call};
    }
    return NULL;
}

static void add_up(struct call_tree *tree)
{
    for (size_t number = tree->calls.count - 1; number > 0; number--) {
        struct call *call = &tree->calls.items[number];
        struct call *caller = &tree->calls.items[call->parent];
        caller->size += ++call->size;
        if (caller->costs) {
            struct cost total = call_tree_total(tree, call);
            cost_add(&own_costs(tree, caller)->total, total);
        } else {
            caller->costs = call->costs;
        }
    }
    tree->calls.items[0].size++;
}

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *one = left;
    const struct sibling *other = right;
    if (one->parent != other->parent)
        return COMPARE(one->parent, other->parent);
    int order = cost_compare(one->total, other->total);
    if (!order)
        order = function_compare(one->function, other->function);
    return order ? order : COMPARE(one->call, other->call);
}

/* Returns each call's number in the final order. The caller frees it. */
static uint32_t *plan_order(const struct call_tree *tree, const struct catalog *catalog)
{
    AUTO_ARRAY ARRAY(struct sibling) siblings = {0};
    const struct call *calls = tree->calls.items;
    for (uint32_t number = 1; number < tree->calls.count; number++) {
        const struct call *call = &calls[number];
        if (call->size + 1 < calls[call->parent].size)
            array_push(&siblings, (struct sibling){call_tree_total(tree, call),
                                                   &catalog->functions.items[call->function],
                                                   call->parent, number});
    }
    array_sort(&siblings, compare_siblings);
    /* At first, a place counts only the calls in the subtrees of earlier siblings. */
    uint32_t *places = heap_allocate(tree->calls.count, sizeof(*places));
    array_each (sibling, &siblings) {
        if (sibling > siblings.items && sibling[-1].parent == sibling->parent)
            places[sibling->call] = places[sibling[-1].call] + calls[sibling[-1].call].size;
    }
    for (uint32_t number = 1; number < tree->calls.count; number++)
        places[number] += places[calls[number].parent] + 1;
    return places;
}

/* In place, since a copy of the calls would be the peak of a report's memory. */
static void put_in_order(struct call_tree *tree, const struct catalog *catalog)
{
    AUTO_FREE uint32_t *places = plan_order(tree, catalog);
    array_each (leaf, &tree->leaves)
        leaf->call = places[leaf->call];
    array_each (call, &tree->calls)
        call->parent = places[call->parent];
    /* Following each cycle of the permutation would miss the CPU's cache at every step. A sweep
     * moves whole runs of calls, and puts at least half of those that remain in their places. */
    struct call *calls = tree->calls.items;
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (uint32_t number = 0; number < tree->calls.count; number++) {
            uint32_t place = places[number];
            if (place == number)
                continue;
            struct call displaced = calls[place];
            calls[place] = calls[number];
            calls[number] = displaced;
            places[number] = places[place];
            places[place] = place;
            has_moved = true;
        }
    }
}

static struct error *add_all_stacks(struct builder *builder, const sample_groups *groups)
{
    if (MAX(builder->catalog->functions.count, builder->recording->frames.count) > MAX_NUMBERS)
        return error_new("the samples have over %d distinct functions or addresses", MAX_NUMBERS);
    size_t node_count = builder->recording->stacks.count;
    builder->calls = heap_allocate(node_count, sizeof(*builder->calls));
    bool may_hide = builder->filter->frames != FILTER_FRAMES_ALL;
    array_each (module, &builder->catalog->modules)
        may_hide |= module->interpreter != 0;
    if (may_hide)
        builder->locations = heap_allocate(node_count, sizeof(const struct location *));
    struct error *error = add_stacks(builder, groups, false) ?: add_stacks(builder, groups, true);
    map_deinit(&builder->branches);
    free(builder->calls);
    free(builder->locations);
    return error;
}

struct error *call_tree_init(struct call_tree *tree, const struct recording *recording,
                             const struct catalog *catalog, const sample_groups *groups,
                             const struct filter *filter)
{
    *tree = (struct call_tree){0};
    array_push(&tree->calls, (struct call){.function = FUNCTION_ROOT});
    array_reserve(&tree->leaves, groups->count);
    tree->leaves.count = groups->count;
    array_push(&tree->costs, (struct call_costs){0});
    TRY(add_all_stacks(&(struct builder){tree, recording, catalog, .filter = filter}, groups));
    add_up(tree);
    put_in_order(tree, catalog);
    return NULL;
}

void call_tree_deinit(struct call_tree *tree)
{
    array_deinit(&tree->calls);
    array_deinit(&tree->costs);
    array_deinit(&tree->leaves);
}

struct cost *call_tree_totals(const struct call_tree *tree, const uint32_t *keys, size_t key_count)
{
    struct cost *totals = heap_allocate(key_count, sizeof(*totals));
    AUTO_FREE uint32_t *counted_until = heap_allocate(key_count, sizeof(*counted_until));
    for (uint32_t number = 1; number < tree->calls.count; number++) {
        if (number < counted_until[keys[number]])
            continue;
        cost_add(&totals[keys[number]], call_tree_total(tree, &tree->calls.items[number]));
        counted_until[keys[number]] = number + tree->calls.items[number].size;
    }
    return totals;
}

/* A caller always sorts before its callees, so any prefix of this order is a tree. */
static int compare_rows_by_cost(const void *left, const void *right)
{
    const struct call_row *one = left;
    const struct call_row *other = right;
    return cost_compare(one->total, other->total)
               ?: COMPARE(one->depth, other->depth) ?: COMPARE(one->call, other->call);
}

static int compare_rows_by_call(const void *left, const void *right)
{
    return COMPARE(((const struct call_row *)left)->call, ((const struct call_row *)right)->call);
}

static void keep_costliest(call_rows *rows, size_t limit)
{
    array_sort(rows, compare_rows_by_cost);
    rows->count = limit;
}

call_rows call_tree_costliest(const struct call_tree *tree, size_t limit)
{
    call_rows rows = {0};
    AUTO_ARRAY ARRAY(uint32_t) callers = {0};
    bool is_full = false; /* then no row after the one at the limit can be among the costliest */
    for (uint32_t number = 1; limit && number < tree->calls.count; number++) {
        const struct call *call = &tree->calls.items[number];
        while (callers.count && callers.items[callers.count - 1] != call->parent)
            callers.count--;
        struct call_row row = {call_tree_total(tree, call), (uint32_t)callers.count, number};
        if (is_full && compare_rows_by_cost(&row, &rows.items[limit - 1]) > 0) {
            number += call->size - 1;
            continue;
        }
        array_push(&callers, number);
        array_push(&rows, row);
        if (rows.count / 2 >= limit) {
            keep_costliest(&rows, limit);
            is_full = true;
        }
    }
    if (is_full || rows.count > limit) {
        keep_costliest(&rows, limit);
        array_sort(&rows, compare_rows_by_call);
    }
    return rows;
}
