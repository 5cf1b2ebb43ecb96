#include "analysis/bursts/slow_stretches.h"

enum {
    MIN_STRETCHES = 5,
    /* The slow ones are at most one in so many, or else a few. */
    SLOW_DIVISOR = 100,
    FEW = 10,
    /* Each is over this many times the median, and at least this part of the slowest. */
    MIN_OVER_MEDIAN = 3,
    SLOWEST_DIVISOR = 3,
    MIN_EXCESS_PERCENT = 5,
};

struct function_times {
    uint64_t present; /* in the busy stretch that has not ended yet */
    uint64_t in_slow;
    uint64_t in_usual;
    bool is_seen;
};

struct comparison {
    struct stretch_sink sink;
    ARRAY(uint64_t) lengths;
    uint64_t min_slow;
    struct function_times *functions;
    ARRAY(uint32_t) present;
    ARRAY(uint32_t) seen;
    struct slow_group result;
};

static void note_length(struct stretch_sink *sink, const struct stretch *stretch)
{
    struct comparison *comparison = CONTAINER_OF(sink, struct comparison, sink);
    if (stretch->function == FUNCTION_ROOT)
        array_push(&comparison->lengths, stretch_length(stretch));
}

static void end_busy_stretch(struct comparison *comparison, const struct stretch *stretch)
{
    struct slow_group *result = &comparison->result;
    bool is_slow = stretch_length(stretch) >= comparison->min_slow;
    *(is_slow ? &result->slow_count : &result->usual_count) += 1;
    *(is_slow ? &result->slow_time : &result->usual_time) += stretch_length(stretch);
    if (is_slow)
        result->kept =
            stretches_keep_longest(result->slowest, result->kept, SLOW_KEPT_STRETCHES, stretch);
    array_each (function, &comparison->present) {
        struct function_times *times = &comparison->functions[*function];
        *(is_slow ? &times->in_slow : &times->in_usual) += times->present;
        times->present = 0;
        if (!times->is_seen)
            array_push(&comparison->seen, *function);
        times->is_seen = true;
    }
    comparison->present.count = 0;
}

static void add_stretch(struct stretch_sink *sink, const struct stretch *stretch)
{
    struct comparison *comparison = CONTAINER_OF(sink, struct comparison, sink);
    if (stretch->function == FUNCTION_ROOT) {
        end_busy_stretch(comparison, stretch);
        return;
    }
    struct function_times *times = &comparison->functions[stretch->function];
    if (!times->present)
        array_push(&comparison->present, stretch->function);
    times->present += stretch_length(stretch);
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* False if no stretch is slow. */
static bool find_threshold(struct comparison *comparison)
{
    size_t count = comparison->lengths.count;
    if (count < MIN_STRETCHES)
        return false;
    array_sort(&comparison->lengths, compare_lengths);
    const uint64_t *lengths = comparison->lengths.items;
    uint64_t median = comparison->result.median = lengths[count / 2];
    size_t max_count = MIN(MAX(count / SLOW_DIVISOR, FEW), count / 2);
    comparison->min_slow =
        MAX(MAX(lengths[max_count - 1], lengths[0] / SLOWEST_DIVISOR),
            saturating_add(MIN_OVER_MEDIAN * MIN(median, UINT64_MAX / MIN_OVER_MEDIAN), 1));
    return lengths[0] >= comparison->min_slow;
}

static int compare_functions(const void *left, const void *right)
{
    const struct slow_function *one = left;
    const struct slow_function *other = right;
    return COMPARE(other->excess, one->excess) ?: COMPARE(one->function, other->function);
}

static void rank_functions(struct comparison *comparison, const struct activity *activity)
{
    struct slow_group *result = &comparison->result;
    AUTO_ARRAY ARRAY(struct slow_function) users = {0};
    AUTO_ARRAY ARRAY(struct slow_function) others = {0};
    array_each (function, &comparison->seen) {
        struct function_times *times = &comparison->functions[*function];
        struct slow_function row = {*function, times->in_slow, times->in_usual,
                                    (double)times->in_slow / (double)MAX(result->slow_time, 1) -
                                        (double)times->in_usual /
                                            (double)MAX(result->usual_time, 1)};
        *times = (struct function_times){0};
        if (row.excess * 100 < MIN_EXCESS_PERCENT)
            continue;
        if (activity_traits(activity, *function) & TRAIT_IS_USERS)
            array_push(&users, row);
        else
            array_push(&others, row);
    }
    comparison->seen.count = 0;
    /* A library's functions repeat what the user's say, so they only stand in for those. */
    array_sort(&users, compare_functions);
    array_sort(&others, compare_functions);
    const struct slow_function *rows = users.count ? users.items : others.items;
    result->function_count = MIN(users.count ?: others.count, SLOW_KEPT_FUNCTIONS);
    for (size_t index = 0; index < result->function_count; index++)
        result->functions[index] = rows[index];
}

static int compare_groups(const void *left, const void *right)
{
    const struct stretch *one = ((const struct slow_group *)left)->slowest;
    const struct stretch *other = ((const struct slow_group *)right)->slowest;
    return COMPARE(stretch_length(other), stretch_length(one)) ?: COMPARE(one->task, other->task);
}

slow_groups slow_stretches_of(struct stretch_walker *walker)
{
    const struct activity *activity = walker->activity;
    AUTO_FREE struct function_times *functions =
        heap_allocate(activity->profile->catalog.functions.count, sizeof(*functions));
    struct comparison comparison = {.functions = functions};
    slow_groups groups = {0};
    array_each (group, &activity->groups) {
        comparison.result = (struct slow_group){.group = group};
        comparison.lengths.count = 0;
        comparison.sink.on_stretch = note_length;
        /* With the same credit, both walks take the same steps. */
        struct stretch_walker first = *walker;
        stretches_walk(&first, group, &comparison.sink);
        if (!find_threshold(&comparison)) {
            *walker = first;
            continue;
        }
        comparison.sink.on_stretch = add_stretch;
        stretches_walk(walker, group, &comparison.sink);
        rank_functions(&comparison, activity);
        array_push(&groups, comparison.result);
    }
    array_deinit(&comparison.lengths);
    array_deinit(&comparison.present);
    array_deinit(&comparison.seen);
    array_sort(&groups, compare_groups);
    return groups;
}
