#include "export/line_costs.h"
#include "model/call.h"

struct builder {
    struct line_costs *costs;
    const struct export_stacks *stacks;
    const struct profile *profile;
    struct map places;
    struct map files;   /* (the path's address) -> its number plus one; avoids hashing it again */
    struct map sampled; /* (caller, callee) */
};

/* The result lasts until the next call. */
static struct line_cost *line_of(struct builder *builder, const struct call *site, uint32_t callee)
{
    struct line_costs *costs = builder->costs;
    const struct location *location = export_stacks_location(builder->stacks, site);
    uint64_t file = map_get(&builder->files, (uintptr_t)location->file, 0);
    if (!file) {
        file = intern_string(&costs->files, location->file) + 1;
        map_put(&builder->files, (uintptr_t)location->file, 0, file);
    }
    /* A line without its file would be taken for one in the function's other file. */
    struct line_key key = {site->function, (uint32_t)file - 1, file > 1 ? location->line : 0,
                           callee};
    uint64_t where = (uint64_t)key.function << 32 | key.file;
    uint64_t what = (uint64_t)key.line << 32 | key.callee;
    size_t place = map_get(&builder->places, where, what);
    if (!place) {
        array_push(&costs->lines, (struct line_cost){.key = key});
        place = costs->lines.count;
        map_put(&builder->places, where, what, place);
    }
    return &costs->lines.items[place - 1];
}

static void add_samples(struct builder *builder, bool has_counts)
{
    const struct call_tree *tree = &builder->stacks->tree;
    AUTO_FREE uint32_t *counted_until =
        heap_allocate(builder->profile->catalog.functions.count, sizeof(*counted_until));
    for (uint32_t number = 1; number < tree->calls.count; number++) {
        const struct call *call = &tree->calls.items[number];
        const struct call *caller = &tree->calls.items[call->parent];
        struct cost self = call_tree_self(tree, call);
        if (!cost_is_zero(self))
            cost_add(&line_of(builder, call, 0)->cost, self);
        struct line_cost *line = line_of(builder, caller, call->function);
        if (has_counts)
            map_put(&builder->sampled, caller->function, call->function, true);
        if (number < counted_until[call->function])
            continue;
        cost_add(&line->cost, call_tree_total(tree, call));
        counted_until[call->function] = number + call->size;
    }
}

/* The innermost function of a node's frame, or the one that holds its code. */
static struct call site_of(const struct profile *profile, uint32_t node, bool is_holder)
{
    if (!node)
        return (struct call){.function = FUNCTION_TRUNCATED};
    uint32_t number = profile->recording->stacks.items[node].frame;
    const struct catalog_frame *frame = &profile->catalog.frames[number];
    uint32_t level = is_holder ? 0 : frame->count - 1;
    return (struct call){.function = frame->functions[frame->count - 1 - level],
                         .frame = number,
                         .level = (uint8_t)level};
}

static bool is_system(const struct profile *profile, const struct call *site)
{
    return profile->catalog.functions.items[site->function].module->system;
}

static void add_count(struct builder *builder, const struct sample_group *group)
{
    const struct profile *profile = builder->profile;
    struct call callee = site_of(profile, group->stack, true);
    struct call caller = site_of(profile, profile->recording->stacks.items[group->stack].parent,
                                 group->flags & CALL_IS_TAIL);
    bool is_sampled = map_get(&builder->sampled, caller.function, callee.function);
    if (profile_weighs(profile, METRIC_CALLS)) {

        if (!export_stacks_call(builder->stacks, group->stack, group->end))
            return;
    } else if (!is_sampled) {
        enum filter_frames frames = builder->stacks->source->filter->frames;
        bool hides_caller = frames != FILTER_FRAMES_ALL && is_system(profile, &caller);
        bool hides_callee =
            is_system(profile, &callee) && (frames == FILTER_FRAMES_USER || hides_caller);
        if (hides_callee || !profile->selection.stacks[group->stack])
            return;
        if (hides_caller)
            caller = (struct call){.function = FUNCTION_SYSTEM};
    }
    line_of(builder, &caller, callee.function)->calls += group->cost.weight;
    /* A function that no sample found still gets a line, and with it its file. */
    line_of(builder, &callee, 0);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_key *one = &((const struct line_cost *)left)->key;
    const struct line_key *other = &((const struct line_cost *)right)->key;
    if (one->function != other->function)
        return COMPARE(one->function, other->function);
    if (one->file != other->file)
        return COMPARE(one->file, other->file);
    return one->line != other->line ? COMPARE(one->line, other->line)
                                    : COMPARE(one->callee, other->callee);
}

void line_costs_init(struct line_costs *costs, const struct export_stacks *stacks)
{
    *costs = (struct line_costs){0};
    const struct profile *profile = stacks->source->profile;
    struct builder builder = {costs, stacks, .profile = profile};
    const struct metric *calls = &profile->table->metrics[METRIC_CALLS];
    add_samples(&builder, calls->is_present);
    array_each (group, &calls->groups) {
        if (profile->selection.threads[group->thread])
            add_count(&builder, group);
    }
    map_deinit(&builder.files);
    map_deinit(&builder.sampled);
    map_deinit(&builder.places);
    array_sort(&costs->lines, compare_lines);
}

void line_costs_deinit(struct line_costs *costs)
{
    array_deinit(&costs->lines);
    intern_deinit(&costs->files);
}
