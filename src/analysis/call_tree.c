#include "analysis/call_tree.h"

#include "base/map.h"

enum {
    /* Inlining multiplies a recording's stack nodes, so a small file could fill any memory. */
    MAX_MILLIONS_OF_CALLS = 50,
};

/* What a stack node looks like once its frames are expanded and filtered. */
struct position {
    const struct location *location;
    uint32_t call;
    bool in_user_code; /* whether its innermost function is */
};

struct builder {
    struct call_tree *tree;
    const struct recording *recording;
    const struct catalog *catalog;
    const struct filter *filter;
    struct map callees; /* (caller's call, function and what else tells it apart) -> call */
};

struct sibling {
    struct cost total;
    const struct function *function;
    uint32_t parent;
    uint32_t call;
};

static uint32_t callee_of(struct builder *builder, uint32_t parent, struct call callee,
                          enum code_kind kind)
{
    uint64_t key = (uint64_t)callee.function << 16 | callee.level << 8 |
                   (builder->filter->splits_kinds ? kind << 1 : 0) | callee.inlined;
    uint64_t origin = (uint64_t)callee.frame << 32 | parent;
    uint64_t call = map_get(&builder->callees, origin, key);
    if (!call) {
        call = builder->tree->calls.count;
        callee.parent = parent;
        array_push(&builder->tree->calls, callee);
        map_put(&builder->callees, origin, key, call);
    }
    builder->tree->calls.items[call].kinds |= 1U << kind;
    return (uint32_t)call;
}

static uint32_t label_below(struct builder *builder, uint32_t parent, uint32_t label)
{
    return callee_of(builder, parent, (struct call){.function = label}, CODE_PLAIN);
}

static struct position descend(struct builder *builder, struct position position, uint32_t number)
{
    const struct catalog_frame *frame = &builder->catalog->frames[number];
    const struct frame_name *name = &builder->recording->frames.items[number].name;
    enum filter_frames frames = builder->filter->frames;
    for (uint32_t index = frame->count; index-- > 0;) {
        uint32_t function = frame->functions[index];
        bool system = builder->catalog->functions.items[function].module->system;
        if (!system || frames == FILTER_FRAMES_ALL ||
            (frames == FILTER_FRAMES_USER_PLUS_ONE && position.in_user_code)) {
            struct call callee = {.function = function, .inlined = index + 1 < frame->count};
            if (builder->filter->splits_frames) {
                callee.frame = number;
                callee.level = (uint8_t)(frame->count - 1 - index);
            }
            position.call = callee_of(builder, position.call, callee, name->kind);
            position.location = name->count ? &name->locations[index] : NULL;
        }
        position.in_user_code = !system;
    }
    return position;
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

    AUTO_FREE struct position *positions =
        heap_allocate(recording->stacks.count, sizeof(*positions));
    uint32_t base = cut ? label_below(builder, 0, FUNCTION_TRUNCATED) : 0;
    positions[0].call = base;
    for (size_t node = 1; node < recording->stacks.count; node++) {
        if (is_used[node])
            positions[node] = descend(builder, positions[nodes[node].parent], nodes[node].frame);
    }
    array_each (group, groups) {
        if (is_cut(group) != cut)
            continue;
        struct position leaf = positions[group->stack];
        if (group->stack && leaf.call == base)
            leaf.call = label_below(builder, base, FUNCTION_SYSTEM);
        else if (!leaf.call)
            leaf.call = label_below(builder, base, FUNCTION_NO_FRAMES);
        cost_add(&builder->tree->calls.items[leaf.call].self, group->cost);
        builder->tree->leaves.items[group - groups->items] =
            (struct call_leaf){group->cost, leaf.location, group->thread, leaf.call};
    }
    return NULL;
}

static void add_up(struct call_tree *tree)
{
    for (size_t number = tree->calls.count; number-- > 0;) {
        struct call *call = &tree->calls.items[number];
        cost_add(&call->total, call->self);
        call->size++;
        if (number) {
            cost_add(&tree->calls.items[call->parent].total, call->total);
            tree->calls.items[call->parent].size += call->size;
        }
    }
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
    array_reserve(&siblings, tree->calls.count);
    for (uint32_t number = 1; number < tree->calls.count; number++) {
        const struct call *call = &tree->calls.items[number];
        array_push(&siblings,
                   (struct sibling){call->total, &catalog->functions.items[call->function],
                                    call->parent, number});
    }
    /* A caller has a lower number than its callees, so it gets its place before they need it. */
    array_sort(&siblings, compare_siblings);
    uint32_t *places = heap_allocate(tree->calls.count, sizeof(*places));
    uint32_t parent = 0;
    uint32_t next = 1;
    array_each (sibling, &siblings) {
        if (sibling->parent != parent)
            next = places[sibling->parent] + 1;
        parent = sibling->parent;
        places[sibling->call] = next;
        next += tree->calls.items[sibling->call].size;
    }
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
    struct call *calls = tree->calls.items;
    for (uint32_t number = 0; number < tree->calls.count; number++) {
        while (places[number] != number) {
            uint32_t place = places[number];
            struct call displaced = calls[place];
            calls[place] = calls[number];
            calls[number] = displaced;
            places[number] = places[place];
            places[place] = place;
        }
    }
}

struct error *call_tree_init(struct call_tree *tree, const struct recording *recording,
                             const struct catalog *catalog, const sample_groups *groups,
                             const struct filter *filter)
{
    *tree = (struct call_tree){0};
    array_push(&tree->calls, (struct call){.function = FUNCTION_ROOT});
    array_reserve(&tree->leaves, groups->count);
    tree->leaves.count = groups->count;
    struct builder builder = {tree, recording, catalog, filter, {0}};
    struct error *error = add_stacks(&builder, groups, false) ?: add_stacks(&builder, groups, true);
    map_deinit(&builder.callees);
    TRY(error);
    add_up(tree);
    put_in_order(tree, catalog);
    return NULL;
}

void call_tree_deinit(struct call_tree *tree)
{
    array_deinit(&tree->calls);
    array_deinit(&tree->leaves);
}

struct cost *call_tree_totals(const struct call_tree *tree, const uint32_t *keys, size_t key_count)
{
    struct cost *totals = heap_allocate(key_count, sizeof(*totals));
    AUTO_FREE uint32_t *counted_until = heap_allocate(key_count, sizeof(*counted_until));
    for (uint32_t number = 1; number < tree->calls.count; number++) {
        if (number < counted_until[keys[number]])
            continue;
        cost_add(&totals[keys[number]], tree->calls.items[number].total);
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

call_rows call_tree_costliest(const struct call_tree *tree, size_t limit)
{
    call_rows rows = {0};
    array_reserve(&rows, tree->calls.count);
    for (uint32_t number = 1; number < tree->calls.count; number++) {
        const struct call *call = &tree->calls.items[number];
        uint32_t depth = call->parent ? rows.items[call->parent - 1].depth + 1 : 0;
        array_push(&rows, (struct call_row){call->total, depth, number});
    }
    if (rows.count > limit) {
        array_sort(&rows, compare_rows_by_cost);
        rows.count = limit;
        array_sort(&rows, compare_rows_by_call);
    }
    return rows;
}
