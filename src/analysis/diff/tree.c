#include "analysis/diff/tree.h"

#include "analysis/diff/machine.h"
#include "base/tree_index.h"

struct builder {
    struct diff_tree *tree;
    const struct diff_match *match;
    const uint32_t *new_numbers;
    struct map branches;
    struct map leaves; /* (call, whether it passes) -> its index plus one */
};

static uint32_t callee_of(struct builder *builder, uint32_t parent, uint32_t matched)
{
    struct diff_tree *tree = builder->tree;
    uint32_t function = builder->new_numbers[matched];
    if (function == DIFF_IN_CALLER && parent)
        return parent;
    function = function == DIFF_IN_CALLER ? matched : function;
    /* How deep the calls within an unmatched module go may differ between builds. */
    if (builder->match->functions.items[function].is_whole_module &&
        tree->calls.items[parent].function == function)
        return parent;
    const struct diff_call *next = &tree->calls.items[parent + 1];
    bool is_next =
        parent + 1 < tree->calls.count && next->parent == parent && next->function == function;
    uint32_t call =
        tree_index_child(&builder->branches, tree->calls.count, parent, function, is_next);
    if (call == tree->calls.count)
        array_push(&tree->calls, (struct diff_call){function, parent});
    return call;
}

static struct diff_leaf *leaf_of(struct builder *builder, uint32_t call, bool passes)
{
    struct diff_tree *tree = builder->tree;
    uint64_t place = map_get(&builder->leaves, call, passes);
    if (!place) {
        const struct diff_function *function =
            &builder->match->functions.items[tree->calls.items[call].function];
        array_push(&tree->leaves,
                   (struct diff_leaf){.call = call,
                                      .passes = passes,
                                      .is_machine_noise = diff_machine_dominates(function)});
        place = tree->leaves.count;
        map_put(&builder->leaves, call, passes, place);
    }
    return &tree->leaves.items[place - 1];
}

static struct error *add_side(struct builder *builder, const struct diff_source *source,
                              enum diff_side side)
{
    const sample_groups *groups = &source->batches->groups;
    AUTO_ARRAY sample_groups stacks = {0};
    array_reserve(&stacks, groups->count);
    array_each (group, groups)
        array_push(&stacks, (struct sample_group){
                                .cost.samples = 1, .stack = group->stack, .end = group->end});
    CLEANUP(call_tree_deinit) struct call_tree own;
    TRY(call_tree_init(&own, source->profile->recording, &source->profile->catalog, &stacks,
                       source->batches->filter));
    AUTO_FREE uint32_t *calls = heap_allocate(own.calls.count, sizeof(*calls));
    for (size_t number = 1; number < own.calls.count; number++) {
        const struct call *call = &own.calls.items[number];
        calls[number] =
            callee_of(builder, calls[call->parent], builder->match->numbers[side][call->function]);
    }
    array_each (group, groups) {
        struct diff_leaf *leaf =
            leaf_of(builder, calls[own.leaves.items[group - groups->items].call],
                    source->stacks && source->stacks[group->stack]);
        cost_add(&leaf->cost[side], group->cost);
        array_push(&builder->tree->pieces,
                   (struct diff_piece){group->cost, leaf->first_piece, (uint8_t)side, group->bin});
        leaf->first_piece = (uint32_t)builder->tree->pieces.count - 1;
    }
    return NULL;
}

struct error *diff_tree_init(struct diff_tree *tree, const struct diff_source sources[DIFF_SIDES],
                             const struct diff_match *match, const uint32_t *new_numbers)
{
    *tree = (struct diff_tree){0};
    array_push(&tree->calls, (struct diff_call){.function = FUNCTION_ROOT});
    array_push(&tree->pieces, (struct diff_piece){0});
    struct builder builder = {tree, match, new_numbers, {0}, {0}};
    struct error *error = add_side(&builder, &sources[DIFF_BEFORE], DIFF_BEFORE)
                              ?: add_side(&builder, &sources[DIFF_AFTER], DIFF_AFTER);
    map_deinit(&builder.branches);
    map_deinit(&builder.leaves);
    return error;
}

void diff_tree_deinit(struct diff_tree *tree)
{
    array_deinit(&tree->calls);
    array_deinit(&tree->leaves);
    array_deinit(&tree->pieces);
}
