#include "analysis/calls/call_times.h"

#include <string.h>

#include "base/glob.h"

static bool is_trap(const struct function *function)
{
    /* The kernel's walk may end at our own program. */
    return function->module->kind == MODULE_KERNEL &&
           (glob_matches("bpf_prog_*_on_*_probe", function->name, false) ||
            strcmp(function->name, "asm_exc_int3") == 0 ||
            strcmp(function->name, "asm_exc_debug") == 0);
}

bool *call_times_find_traps(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    bool *trapped = heap_allocate(recording->stacks.count, sizeof(*trapped));
    CLEANUP(map_deinit) struct map resumes = {0};
    array_each (mark, &profile->table->metrics[METRIC_CALL_MARKS].groups) {
        struct frame frame =
            recording->frames.items[recording->stacks.items[mark->stack].frame].frame;
        if (mark->flags & CALL_RESUMES)
            map_put(&resumes, frame.module, frame.offset, true);
    }
    for (size_t number = 1; number < recording->stacks.count; number++) {
        const struct stack_node *node = &recording->stacks.items[number];
        uint32_t function = profile->catalog.frames[node->frame].functions[0];
        struct frame frame = recording->frames.items[node->frame].frame;
        trapped[number] = trapped[node->parent] || map_get(&resumes, frame.module, frame.offset) ||
                          is_trap(&profile->catalog.functions.items[function]);
    }
    return trapped;
}

struct cost call_times_drop_traps(struct profile *profile)
{
    AUTO_FREE bool *trapped = call_times_find_traps(profile);
    struct cost traps = {0};
    sample_groups kept = {0};
    array_each (group, &profile->selection.groups) {
        if (trapped[group->stack])
            cost_add(&traps, group->cost);
        else
            array_push(&kept, *group);
    }
    profile_replace_groups(profile, kept);
    return traps;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Whether the samples before this time and from it on are in different sums. */
static bool is_boundary(const struct call_timer *timer, uint64_t time)
{
    size_t count = array_count_up_to(&timer->starts, time);
    return count && timer->starts.items[count - 1] == time;
}

static void add_boundary(struct call_timer *timer, uint64_t time)
{
    if (time >= timer->summed_until)
        array_push(&timer->starts, time);
}

static void sum_oldest(struct call_timer *timer, size_t count)
{
    array_sort(&timer->starts, compare_times);
    struct call_tick *ticks = timer->recent.items;
    for (size_t index = 0; index < count; index++) {
        const struct call_tick *tick = &ticks[index];
        uint64_t start = timer->starts.items[array_count_up_to(&timer->starts, tick->time) - 1];
        map_put(&timer->weights, start, tick->group,
                map_get(&timer->weights, start, tick->group) + tick->weight);
        timer->summed_until = MAX(timer->summed_until, saturating_add(tick->time, 1));
    }
    timer->recent.count -= count;
    if (timer->recent.count)
        memmove(ticks, ticks + count, timer->recent.count * sizeof(*ticks));
}

static bool expects_marks(const struct call_timer *timer)
{
    return strcmp(timer->table->recording.header.analysis, analysis_names[ANALYSIS_CALLS]) == 0;
}

static bool wants(const struct row_sink *sink, const struct metric *metric)
{
    return expects_marks(CONTAINER_OF(sink, struct call_timer, sink)) &&
           (metric->number == METRIC_CPU || metric->number == METRIC_CALL_MARKS);
}

/* For any other analysis the timer did not listen, and the table's groups make a single span. */
static void sum_table(struct call_timer *timer)
{
    const sample_groups *groups = &timer->table->metrics[METRIC_CPU].groups;
    for (size_t group = 0; group < groups->count; group++)
        map_put(&timer->weights, 0, group, groups->items[group].cost.weight);
    timer->summed_until = saturating_add(timer->table->last_time, 1);
}

static void add_row(struct row_sink *sink, const struct metric *metric,
                    const struct sample_row *row)
{
    struct call_timer *timer = CONTAINER_OF(sink, struct call_timer, sink);
    if (metric->number == METRIC_CALL_MARKS) {
        const struct sample_group *marks = &metric->groups.items[row->group];
        /* As in call_counts.c, only the first of equal marks counts. */
        if (marks->cost.samples == 1 && (marks->flags & (CALL_BEGINS | CALL_DROPPED)))
            add_boundary(timer, row->time);
    } else if (row->value) {
        array_push(&timer->recent, (struct call_tick){row->time, row->value, row->group});
        if (timer->recent.count > timer->window + timer->window / 4)
            sum_oldest(timer, timer->recent.count - timer->window);
    }
}

void call_timer_init(struct call_timer *timer, const struct sample_table *table, size_t window)
{
    *timer = (struct call_timer){{wants, add_row}, table, .window = window};
    add_boundary(timer, 0);
}

void call_timer_deinit(struct call_timer *timer)
{
    array_deinit(&timer->recent);
    array_deinit(&timer->starts);
    map_deinit(&timer->weights);
}

/* Leaves one sum for each span and stack, of the samples that pass the filter. */
static struct map sum_by_stack(const struct call_timer *timer, const struct profile *profile)
{
    AUTO_FREE bool *trapped = call_times_find_traps(profile);
    struct map sums = {0};
    map_each (entry, &timer->weights) {
        const struct sample_group *group =
            &profile->table->metrics[METRIC_CPU].groups.items[entry->second];
        if (profile->selection.threads[group->thread] && !trapped[group->stack])
            map_put(&sums, entry->first, group->stack,
                    map_get(&sums, entry->first, group->stack) + entry->value);
    }
    return sums;
}

uint64_t *call_timer_finish(struct call_timer *timer, const struct profile *profile,
                            const struct call_counts *counts)
{
    size_t count = profile->catalog.functions.count;
    uint64_t *times = heap_allocate(count, sizeof(*times));
    if (!counts->total)
        return times;
    if (!expects_marks(timer))
        sum_table(timer);
    add_boundary(timer, profile->recording->progress.duration);
    sum_oldest(timer, timer->recent.count);

    const struct stack_node *nodes = profile->recording->stacks.items;
    CLEANUP(map_deinit) struct map sums = sum_by_stack(timer, profile);
    AUTO_FREE size_t *last_seen = heap_allocate(count, sizeof(*last_seen));
    size_t serial = 0;
    map_each (entry, &sums) {
        serial++;
        for (uint64_t node = entry->second; node; node = nodes[node].parent) {
            const struct catalog_frame *frame = &profile->catalog.frames[nodes[node].frame];
            uint32_t function = frame->functions[frame->count - 1];
            struct time_range counted = counts->functions[function].counted;
            if (last_seen[function] != serial && entry->first >= counted.from &&
                entry->first < counted.to)
                times[function] += entry->value;
            last_seen[function] = serial;
        }
    }
    for (size_t function = 0; function < count; function++) {
        struct time_range counted = counts->functions[function].counted;
        if (!is_boundary(timer, counted.from) || !is_boundary(timer, counted.to))
            times[function] = 0;
    }
    return times;
}
