#include "analysis/calls/call_counts.h"

#include "base/buffer.h"

/* A function may begin with inlined code, which is not what was called. */
static uint32_t holder_of(const struct profile *profile, uint32_t node)
{
    const struct catalog_frame *frame =
        &profile->catalog.frames[profile->recording->stacks.items[node].frame];
    return frame->functions[frame->count - 1];
}

struct call_edge *call_counts_edge(struct call_counts *counts, uint32_t caller, uint32_t callee)
{
    if (!map_get(&counts->places, caller, callee)) {
        array_push(&counts->edges, (struct call_edge){.caller = caller, .callee = callee});
        map_put(&counts->places, caller, callee, counts->edges.count);
    }
    return &counts->edges.items[map_get(&counts->places, caller, callee) - 1];
}

struct call_ends call_counts_ends(const struct profile *profile, uint32_t stack, unsigned flags)
{
    const struct stack_node *nodes = profile->recording->stacks.items;
    uint32_t above = nodes[stack].parent;
    uint32_t callee = holder_of(profile, stack);
    uint32_t holder = above ? holder_of(profile, above) : FUNCTION_TRUNCATED;
    uint32_t caller = above && !(flags & CALL_IS_TAIL)
                          ? profile->catalog.frames[nodes[above].frame].functions[0]
                          : holder;
    return (struct call_ends){caller, callee, holder == callee};
}

static void add_calls(struct call_counts *counts, const struct profile *profile,
                      const struct sample_group *group)
{
    struct call_ends ends = call_counts_ends(profile, group->stack, group->flags);
    uint32_t above = profile->recording->stacks.items[group->stack].parent;
    uint64_t tail_calls = group->flags & CALL_IS_TAIL ? group->cost.weight : 0;
    if (above && !tail_calls) {
        const struct catalog_frame *frame =
            &profile->catalog.frames[profile->recording->stacks.items[above].frame];
        for (uint32_t index = 1; index < frame->count; index++)
            call_counts_edge(counts, frame->functions[index], frame->functions[index - 1])
                ->is_inlined = true;
    }
    struct call_edge *edge = call_counts_edge(counts, ends.caller, ends.callee);
    edge->calls += group->cost.weight;
    edge->tail_calls += tail_calls;
    struct function_calls *function = &counts->functions[ends.callee];
    function->calls += group->cost.weight;
    function->tail_calls += tail_calls;
    function->recursive_calls += ends.is_recursive ? group->cost.weight : 0;
    counts->total += group->cost.weight;
}

/* Functions of one name, such as overloads, are all counted only while each of them is. */
static void add_mark(struct function_calls *function, const struct sample_group *mark,
                     uint64_t time, const struct map *estimated)
{
    if ((mark->flags & CALL_DROPPED) && map_get(estimated, mark->stack, 0))
        return;
    function->flags |= mark->flags;
    if (mark->flags & CALL_BEGINS)
        function->counted.from = MAX(function->counted.from, time);
    if (mark->flags & CALL_DROPPED)
        function->counted.to = MIN(function->counted.to, time);
}

static void add_marks(struct call_counts *counts, const struct profile *profile)
{
    const struct metric *marks = &profile->table->metrics[METRIC_CALL_MARKS];
    CLEANUP(map_deinit) struct map estimated = {0};
    array_each (mark, &marks->groups) {
        if (mark->flags & CALL_ESTIMATED)
            map_put(&estimated, mark->stack, 0, true);
    }
    array_each (mark, &marks->groups) {
        if (!(mark->flags & CALL_RESUMES))
            add_mark(&counts->functions[holder_of(profile, mark->stack)], mark,
                     marks->stats.items[mark - marks->groups.items].first_time, &estimated);
    }
}

/* A probe can miss every call, as when it is on another copy of the file. That looks the same as a
 * function that was entered before counting began. A count that is inexact anyway is left alone. */
static void mark_unseen_calls(struct call_counts *counts, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    CLEANUP(map_deinit) struct map called = {0};
    array_each (group, &profile->table->metrics[METRIC_CALLS].groups) {
        if (profile->selection.threads[group->thread])
            map_put(&called, recording->threads.items[group->thread].pid,
                    holder_of(profile, group->stack), true);
    }
    CLEANUP(map_deinit) struct map visited = {0};
    array_each (group, &sample_table_on_cpu_metric(profile->table)->groups) {
        uint32_t pid = recording->threads.items[group->thread].pid;
        uint32_t node = profile->selection.threads[group->thread] ? group->stack : 0;
        for (; node && !map_get(&visited, pid, node); node = recording->stacks.items[node].parent) {
            map_put(&visited, pid, node, true);
            uint32_t number = holder_of(profile, node);
            struct function_calls *function = &counts->functions[number];
            bool is_inexact =
                function->calls && function->flags & (CALL_LOWER_BOUND | CALL_ESTIMATED);
            if (call_counts_has(function) && !is_inexact && !map_get(&called, pid, number))
                function->flags |= CALL_NOT_SEEN;
        }
    }
}

void call_counts_init(struct call_counts *counts, const struct profile *profile)
{
    size_t count = profile->catalog.functions.count;
    *counts = (struct call_counts){.functions = heap_allocate(count, sizeof(*counts->functions))};
    for (size_t number = 0; number < count; number++)
        counts->functions[number].counted.to = profile->recording->progress.duration;
    add_marks(counts, profile);
    array_each (group, &profile->table->metrics[METRIC_CALLS].groups) {
        if (!(group->flags & CALL_RESUMES) && profile->selection.threads[group->thread])
            add_calls(counts, profile, group);
    }
    if (sample_table_has_calls(profile->table))
        mark_unseen_calls(counts, profile);
    for (size_t number = 0; number < count; number++) {
        const struct function_calls *function = &counts->functions[number];
        if (call_counts_has(function) &&
            (!counts->function_count || function->counted.from < counts->first_time))
            counts->first_time = function->counted.from;
        counts->function_count += call_counts_has(function);
        counts->estimated_count += (function->flags & CALL_ESTIMATED) != 0;
        counts->lower_bound_count +=
            call_counts_has(function) && (function->flags & CALL_LOWER_BOUND);
    }
}

void call_counts_deinit(struct call_counts *counts)
{
    free(counts->functions);
    array_deinit(&counts->edges);
    map_deinit(&counts->places);
}

char *call_counts_name_inexact(const struct profile *profile)
{
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, profile);
    struct buffer names = {0};
    size_t count = 0;
    for (size_t number = 0; number < profile->catalog.functions.count; number++) {
        const struct function_calls *function = &counts.functions[number];
        if (call_counts_has(function) && function->flags & (CALL_LOWER_BOUND | CALL_ESTIMATED)) {
            buffer_format(&names, "%s%s (%s)", count++ ? ", " : "",
                          profile->catalog.functions.items[number].name,
                          function->flags & CALL_LOWER_BOUND ? "lower bound" : "estimate");
        }
    }
    return count ? buffer_string(&names) : NULL;
}

static void keep_holder(struct profile *profile, uint32_t node)
{
    struct catalog_frame *frame =
        &profile->catalog.frames[profile->recording->stacks.items[node].frame];
    frame->functions += frame->count - 1;
    frame->count = 1;
}

static bool is_system(const struct profile *profile, uint32_t node)
{
    return !node || profile->catalog.functions.items[holder_of(profile, node)].module->system;
}

struct error *call_counts_weigh(struct profile *profile)
{
    sample_groups shown = {0};
    array_each (group, &profile->selection.groups) {
        uint32_t above = profile->recording->stacks.items[group->stack].parent;
        /* Hiding a callee must not give its count to the caller. */
        if (profile->frames != FILTER_FRAMES_ALL && is_system(profile, group->stack) &&
            (profile->frames == FILTER_FRAMES_USER || is_system(profile, above)))
            continue;
        keep_holder(profile, group->stack);
        if (above && (group->flags & CALL_IS_TAIL))
            keep_holder(profile, above);
        array_push(&shown, *group);
        shown.items[shown.count - 1].cost.samples = 1;
    }
    profile->frames = FILTER_FRAMES_ALL;
    profile_replace_groups(profile, shown);
    return shown.count ? NULL : error_new("no counted call passes the filters");
}
