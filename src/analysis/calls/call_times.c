#include "analysis/calls/call_times.h"

#include <string.h>

#include "base/glob.h"
#include "recording/merge.h"
#include "symbol/range_index.h"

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

/* The times at which counting began or ended cut the recording into spans. */
struct spans {
    struct sample_sink sink;
    const struct profile *profile;
    const struct filter *filter;
    const bool *trapped;
    ARRAY(uint64_t) starts;
    struct map weights; /* by a span's start and a stack */
};

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_sample(struct sample_sink *sink, const struct sample *sample)
{
    struct spans *spans = CONTAINER_OF(sink, struct spans, sink);
    const struct profile *profile = spans->profile;
    /* The file may have grown since the first reading. */
    if (sample->kind != SAMPLE_CPU || !sample->weight ||
        sample->stack >= profile->recording->stacks.count ||
        sample->thread >= profile->recording->threads.count || spans->trapped[sample->stack] ||
        !profile->selection.threads[sample->thread] ||
        !filter_keeps_time(spans->filter, sample->time))
        return;
    size_t count = array_count_up_to(&spans->starts, sample->time);
    if (!count)
        return;
    uint64_t start = spans->starts.items[count - 1];
    uint64_t weight = map_get(&spans->weights, start, sample->stack) + sample->weight;
    map_put(&spans->weights, start, sample->stack, MAX(weight, sample->weight));
}

static void add_to_functions(const struct spans *spans, const struct call_counts *counts,
                             uint64_t *times)
{
    const struct profile *profile = spans->profile;
    const struct stack_node *nodes = profile->recording->stacks.items;
    AUTO_FREE size_t *last_seen = heap_allocate(profile->catalog.functions.count, sizeof(size_t));
    size_t serial = 0;
    map_each (entry, &spans->weights) {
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
}

struct error *call_times_while_counted(const struct profile *profile, const struct filter *filter,
                                       const struct call_counts *counts, uint64_t **times)
{
    *times = heap_allocate(profile->catalog.functions.count, sizeof(**times));
    if (!counts->total)
        return NULL;
    AUTO_FREE bool *trapped = call_times_find_traps(profile);
    struct spans spans = {{add_sample}, profile, filter, .trapped = trapped};
    for (size_t number = 0; number < profile->catalog.functions.count; number++) {
        if (!counts->functions[number].calls)
            continue;
        array_push(&spans.starts, counts->functions[number].counted.from);
        array_push(&spans.starts, counts->functions[number].counted.to);
    }
    array_sort(&spans.starts, compare_times);
    CLEANUP(recording_deinit) struct recording again;
    struct error *error = recording_set_read(profile->table->set, &spans.sink, &again);
    add_to_functions(&spans, counts, *times);
    array_deinit(&spans.starts);
    map_deinit(&spans.weights);
    return error;
}
