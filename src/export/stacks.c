#include "export/stacks.h"

struct cost export_stacks_wait_cost(const struct export_source *source, size_t position)
{
    const struct wait_item *item = &source->waits->items[position];
    if (item->is_request || (source->drops_idle && item->idle) ||
        !selection_keeps(&source->profile->selection, item->key->thread, item->key->stack))
        return (struct cost){0};
    /* As in reports, the pieces of a wait for a monitor are joined only with the idle left out. */
    return source->drops_idle ? wait_item_group(item).cost : item->key->cost;
}

/* Until the tree is built, `calls` has each stack's position in `distinct`, plus one. */
static void add_stack(struct export_stacks *stacks, sample_groups *distinct,
                      const struct sample_group *group, struct cost cost)
{
    uint32_t *place = &stacks->calls[group->end != STACK_WHOLE][group->stack];
    if (!*place) {
        array_push(distinct, (struct sample_group){.stack = group->stack, .end = group->end});
        *place = (uint32_t)distinct->count;
    }
    cost_add(&distinct->items[*place - 1].cost, cost);
}

struct error *export_stacks_init(struct export_stacks *stacks, const struct export_source *source,
                                 unsigned details)
{
    const struct profile *profile = source->profile;
    *stacks = (struct export_stacks){
        .source = source,
        .calls = {heap_allocate(profile->recording->stacks.count, sizeof(uint32_t)),
                  heap_allocate(profile->recording->stacks.count, sizeof(uint32_t))},
    };
    AUTO_ARRAY sample_groups distinct = {0};
    array_each (group, &profile->selection.groups)
        add_stack(stacks, &distinct, group, group->cost);
    bool adds_waits = (details & EXPORT_WAIT_STACKS) && source->waits;
    for (size_t index = 0; adds_waits && index < source->waits->item_count; index++) {
        if (export_stacks_wait_cost(source, index).samples)
            add_stack(stacks, &distinct, source->waits->items[index].key,
                      (struct cost){.samples = 1});
    }
    struct filter filter = {
        .frames = profile->frames,
        .splits_frames = details & EXPORT_FRAMES,
    };
    TRY(call_tree_init(&stacks->tree, profile->recording, &profile->catalog, &distinct, &filter));
    array_each (group, &distinct)
        stacks->calls[group->end != STACK_WHOLE][group->stack] =
            stacks->tree.leaves.items[group - distinct.items].call;
    return NULL;
}

void export_stacks_deinit(struct export_stacks *stacks)
{
    call_tree_deinit(&stacks->tree);
    free(stacks->calls[false]);
    free(stacks->calls[true]);
}

const struct location *export_stacks_location(const struct export_stacks *stacks,
                                              const struct call *call)
{
    static const struct location unknown = {.function = "", .file = ""};
    const struct frame_name *name =
        &stacks->source->profile->recording->frames.items[call->frame].name;
    return name->count ? &name->locations[name->count - 1 - call->level] : &unknown;
}
