#include "analysis/quality.h"

enum {
    /* Weights are scaled down to this many bits, so that their sum over frames cannot overflow. */
    FRAME_WEIGHT_BITS = 40,
};

static int compare_modules(const void *left, const void *right)
{
    const struct unnamed_module *one = left;
    const struct unnamed_module *other = right;
    return cost_compare(one->frames, other->frames) ?: COMPARE(one->module, other->module);
}

/* For each stack node, the cost of the groups that pass through it. The caller frees it. */
static struct cost *costs_through(const struct recording *recording, const sample_groups *groups,
                                  uint64_t total_weight)
{
    uint64_t unit = (total_weight >> FRAME_WEIGHT_BITS) + 1;
    struct cost *costs = heap_allocate(recording->stacks.count, sizeof(*costs));
    array_each (group, groups) {
        if (group->cost.samples)
            cost_add(&costs[group->stack], group->cost);
    }
    for (size_t node = recording->stacks.count - 1; node > 0; node--) {
        cost_add(&costs[recording->stacks.items[node].parent], costs[node]);
        costs[node].weight = costs[node].weight / unit + (costs[node].weight % unit != 0);
    }
    return costs;
}

static void count_frames(struct quality *quality, const struct profile *profile,
                         const sample_groups *groups)
{
    const struct recording *recording = profile->recording;
    const struct catalog *catalog = &profile->catalog;
    AUTO_FREE struct cost *through = costs_through(recording, groups, quality->stacks.weight);
    AUTO_FREE struct cost *unnamed = heap_allocate(catalog->modules.count, sizeof(*unnamed));
    for (size_t node = 1; node < recording->stacks.count; node++) {
        uint32_t number = recording->stacks.items[node].frame;
        const struct recorded_frame *frame = &recording->frames.items[number];
        cost_add(&quality->frames, through[node]);
        if (frame->frame.guessed)
            cost_add(&quality->guessed_frames, through[node]);
        if (frame->name.count) {
            cost_add(&quality->named_frames, through[node]);
        } else {
            cost_add(&quality->unnamed_by_cause[frame->name.cause], through[node]);
            cost_add(&unnamed[catalog->frames[number].module], through[node]);
        }
    }
    for (size_t module = 1; module < catalog->modules.count; module++) {
        if (unnamed[module].samples)
            array_push(&quality->unnamed_modules,
                       (struct unnamed_module){&catalog->modules.items[module], unnamed[module]});
    }
    array_sort(&quality->unnamed_modules, compare_modules);
}

static void count_stacks(struct quality *quality, const struct profile *profile,
                         const sample_groups *groups)
{
    const struct recording *recording = profile->recording;
    const struct stack_node *nodes = recording->stacks.items;
    AUTO_FREE bool *guessed = heap_allocate(recording->stacks.count, sizeof(*guessed));
    for (size_t node = 1; node < recording->stacks.count; node++)
        guessed[node] =
            guessed[nodes[node].parent] || recording->frames.items[nodes[node].frame].frame.guessed;
    array_each (group, groups) {
        if (!group->cost.samples)
            continue;
        cost_add(&quality->stacks, group->cost);
        cost_add(&quality->stacks_by_end[group->end], group->cost);
        if (guessed[group->stack])
            cost_add(&quality->guessed_stacks, group->cost);
    }
}

struct cpu_modes quality_modes(const struct profile *profile)
{
    const struct stack_node *nodes = profile->recording->stacks.items;
    struct cpu_modes modes = {0};
    array_each (group, &profile->selection.groups) {
        if (!group->stack)
            continue;
        uint32_t module = profile->catalog.frames[nodes[group->stack].frame].module;
        enum module_kind kind = profile->catalog.modules.items[module].kind;
        if (kind == MODULE_UNSAMPLED)
            modes.unsampled += group->cost.weight;
        else
            *(kind == MODULE_KERNEL ? &modes.kernel : &modes.user) += group->cost.weight;
    }
    return modes;
}

void quality_init(struct quality *quality, const struct profile *profile,
                  const sample_groups *groups)
{
    *quality = (struct quality){0};
    count_stacks(quality, profile, groups);
    count_frames(quality, profile, groups);
}

void quality_deinit(struct quality *quality)
{
    array_deinit(&quality->unnamed_modules);
}
