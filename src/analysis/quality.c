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

/* For each frame, the cost of the groups that pass through it, as often as they do. The caller
 * frees it. */
static struct cost *costs_by_frame(const struct recording *recording, const sample_groups *groups,
                                   uint64_t total_weight)
{
    struct cost *by_frame = heap_allocate(recording->frames.count, sizeof(*by_frame));
    /* A node's sum is handed on to its caller, so there are only as many sums as leaves. */
    AUTO_FREE uint32_t *sum_of = heap_allocate(recording->stacks.count, sizeof(*sum_of));
    AUTO_ARRAY ARRAY(struct cost) sums = {0};
    array_push(&sums, (struct cost){0});
    array_each (group, groups) {
        if (!group->cost.samples)
            continue;
        if (!sum_of[group->stack]) {
            sum_of[group->stack] = (uint32_t)sums.count;
            array_push(&sums, (struct cost){0});
        }
        cost_add(&sums.items[sum_of[group->stack]], group->cost);
    }
    uint64_t unit = (total_weight >> FRAME_WEIGHT_BITS) + 1;
    for (size_t number = recording->stacks.count - 1; number > 0 && sums.count > 1; number--) {
        if (!sum_of[number])
            continue;
        struct stack_node node = recording->stacks.items[number];
        struct cost through = sums.items[sum_of[number]];
        if (sum_of[node.parent])
            cost_add(&sums.items[sum_of[node.parent]], through);
        else
            sum_of[node.parent] = sum_of[number];
        if (unit > 1)
            through.weight = through.weight / unit + (through.weight % unit != 0);
        cost_add(&by_frame[node.frame], through);
    }
    return by_frame;
}

static void count_frames(struct quality *quality, const struct profile *profile,
                         const sample_groups *groups)
{
    const struct recording *recording = profile->recording;
    const struct catalog *catalog = &profile->catalog;
    AUTO_FREE struct cost *through = costs_by_frame(recording, groups, quality->stacks.weight);
    AUTO_FREE struct cost *unnamed = heap_allocate(catalog->modules.count, sizeof(*unnamed));
    for (size_t number = 1; number < recording->frames.count; number++) {
        const struct recorded_frame *frame = &recording->frames.items[number];
        cost_add(&quality->frames, through[number]);
        if (frame->frame.guessed)
            cost_add(&quality->guessed_frames, through[number]);
        if (frame->name.count) {
            cost_add(&quality->named_frames, through[number]);
        } else {
            cost_add(&quality->unnamed_by_cause[frame->name.cause], through[number]);
            cost_add(&unnamed[catalog->frames[number].module], through[number]);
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
    if (!groups->count)
        return;
    count_stacks(quality, profile, groups);
    count_frames(quality, profile, groups);
}

void quality_deinit(struct quality *quality)
{
    array_deinit(&quality->unnamed_modules);
}
