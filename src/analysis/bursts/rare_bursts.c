#include "analysis/bursts/rare_bursts.h"

/* Of all the long stretches of a function together. */
#define MIN_TOTAL (75 * MILLISECOND)

enum {
    FRAMES_PER_STEP = 8,
    MAX_FUNCTIONS = 4096, /* of a group, that have long stretches */
    MAX_BURSTS = 16,
    /* Lengths double from one class to the next. The first lies just below MIN_BURST. */
    LENGTH_CLASSES = 16,
    MIN_SAMPLES = 5,
    /* A burst is this many times as long as its function's other stretches, and as a usual piece
     * of its threads' work. */
    MIN_OVER_OWN = 20,
    MIN_OVER_USUAL = 10,
    /* There are so many usual pieces for each occasion. */
    MIN_PIECES = 20,
    /* A function that has more of the usual work is a loop, and not one call. */
    MAX_USUAL_PERCENT = 75,
    /* Bursts that recur so often, and take more of the threads' time, are their usual work. */
    RECURRING = 4,
    MAX_RECURRING_PERCENT = 60,
    MAX_EXCUSED_PERCENT = 25,
    /* Threads that are not seen to serve clients need this much of the target's CPU time, and this
     * much of one CPU, to be taken for its workers. */
    MIN_SHARE_PERCENT = 10,
    MIN_CPU_PERCENT = 1,
};

struct tally {
    uint64_t count;
    uint64_t time;
    double blocks;
};

struct function_tally {
    struct tally all;
    uint32_t long_one; /* its number among those with long stretches, from 1; or 0 */
};

struct long_function {
    struct tally classes[LENGTH_CLASSES];
    struct burst burst;
};

struct search {
    struct stretch_sink sink;
    const struct activity *activity;
    struct function_tally *functions;
    ARRAY(uint32_t) seen; /* the functions of the group */
    ARRAY(struct long_function) long_ones;
    struct work_totals totals;
};

static uint64_t counted_length(const struct stretch *stretch)
{
    return stretch_length(stretch) - stretch->times.excused;
}

static uint64_t class_start(size_t number)
{
    return MIN_BURST / 2 << number;
}

static void add_stretch(struct stretch_sink *sink, const struct stretch *stretch)
{
    struct search *search = CONTAINER_OF(sink, struct search, sink);
    struct function_tally *function = &search->functions[stretch->function];
    uint64_t length = counted_length(stretch);
    if (stretch->function == FUNCTION_ROOT)
        return;
    if (!function->all.count++)
        array_push(&search->seen, stretch->function);
    function->all.time += length;
    bool is_sure = stretch->steps >= MIN_SAMPLES || stretch->times.blocked > stretch->times.cpu;
    if (length < class_start(0) || !is_sure || stretch->starts_thread ||
        (!function->long_one && search->long_ones.count == MAX_FUNCTIONS))
        return;
    if (!function->long_one) {
        array_push(
            &search->long_ones,
            (struct long_function){.burst = {.function = stretch->function, .first = UINT64_MAX}});
        function->long_one = (uint32_t)search->long_ones.count;
    }
    struct long_function *long_one = &search->long_ones.items[function->long_one - 1];
    size_t number = 0;
    while (number + 1 < LENGTH_CLASSES && length >= class_start(number + 1))
        number++;
    long_one->classes[number].count++;
    long_one->classes[number].time += length;
    long_one->classes[number].blocks += stretch->times.blocks;
    if (!number)
        return;
    struct burst *burst = &long_one->burst;
    burst->first = MIN(burst->first, stretch->range.from);
    burst->kept =
        stretches_keep_longest(burst->longest, burst->kept, BURST_KEPT_STRETCHES, stretch);
}

static double percent(uint64_t whole, unsigned part)
{
    return (double)whole * part / 100;
}

static size_t count_occasions(const struct burst *burst)
{
    size_t count = 0;
    for (size_t index = 0; index < burst->kept; index++) {
        const struct time_range *range = &burst->longest[index].range;
        bool is_new = true;
        for (const struct stretch *longer = burst->longest; longer < &burst->longest[index];
             longer++)
            is_new &= longer->range.from >= range->to || longer->range.to <= range->from;
        count += is_new;
    }
    return burst->count > burst->kept && count > 1 ? count * burst->count / burst->kept : count;
}

/* Keeps the stretches from that length on, but for those before the group's work had begun. */
static void narrow(struct burst *burst, const struct long_function *function, size_t first_class,
                   uint64_t settled)
{
    *burst = function->burst;
    burst->kept = 0;
    for (size_t number = first_class; number < LENGTH_CLASSES; number++) {
        burst->count += function->classes[number].count;
        burst->time += function->classes[number].time;
        burst->blocks += function->classes[number].blocks;
    }
    for (size_t index = 0; index < function->burst.kept; index++) {
        const struct stretch *stretch = &function->burst.longest[index];
        if (counted_length(stretch) < class_start(first_class))
            continue;
        if (stretch->range.from >= settled) {
            burst->longest[burst->kept++] = *stretch;
        } else {
            burst->count--;
            burst->time -= counted_length(stretch);
        }
    }
    burst->occasions = count_occasions(burst);
}

/* Requests, where they can be told apart. Otherwise each block ends a piece. */
static double count_pieces(const struct search *search, const struct burst *burst)
{
    const struct work_totals *totals = &search->totals;
    if (totals->requests)
        return MAX((double)totals->requests, totals->rests);
    /* Without waits, these are the gaps that looked like preemption. */
    bool blocks_count = search->activity->waits || burst->group->serves;
    return totals->rests + (blocks_count ? totals->times.blocks - burst->blocks : 0);
}

static bool stands_out(const struct search *search, const struct burst *burst, struct tally below)
{
    struct tally all = search->functions[burst->function].all;
    struct tally others = {all.count - burst->count, .time = all.time - burst->time};
    uint64_t busy = search->totals.times.cpu + search->totals.times.blocked;
    uint64_t usual = busy - MIN(busy, burst->time);
    double length = (double)burst->time / (double)burst->count;
    double pieces = count_pieces(search, burst);
    bool is_loop = (double)others.time > percent(usual, MAX_USUAL_PERCENT);
    /* The tail of an ordinary spread has many more stretches of half the length. */
    bool is_tail = below.count > 2 * burst->count + 1;
    return burst->time >= MIN_TOTAL && !is_tail && (!is_loop || burst->longest[0].is_one_wait) &&
           (burst->is_only_long ||
            length * (double)others.count >= MIN_OVER_OWN * (double)others.time) &&
           length * pieces >= MIN_OVER_USUAL * (double)(usual + search->totals.skipped) &&
           pieces >= MIN_PIECES * (double)burst->occasions &&
           (burst->occasions < RECURRING ||
            (double)burst->time <= percent(busy, MAX_RECURRING_PERCENT));
}

static bool judge(const struct search *search, const struct thread_group *group,
                  const struct long_function *function, struct burst *burst)
{
    uint64_t settled = search->totals.first_blocks[STRETCHES_SETTLING_BLOCKS - 1];
    for (size_t number = 1; number < LENGTH_CLASSES; number++) {
        narrow(burst, function, number, settled);
        burst->group = group;
        if (!burst->kept)
            return false;
        burst->is_only_long = search->functions[burst->function].all.count <= 3 * burst->count + 2;
        if (stands_out(search, burst, function->classes[number - 1]))
            return true;
    }
    return false;
}

/* Whether anyone waits for these threads, as far as a recording can show. */
static bool does_the_work(const struct search *search, const struct thread_group *group,
                          const struct burst *burst)
{
    const struct activity *activity = search->activity;
    const struct stretch_times *times = &search->totals.times;
    if ((double)times->excused > percent(times->cpu + times->blocked, MAX_EXCUSED_PERCENT))
        return false;
    uint64_t in_bursts =
        burst->longest[0].times.cpu > burst->longest[0].times.blocked ? burst->time : 0;
    double usual = (double)(times->cpu - MIN(times->cpu, in_bursts) + search->totals.skipped);
    uint64_t all = activity->profile->total.weight;
    uint64_t duration =
        filter_overlap(activity->filter, 0, activity->profile->recording->progress.duration);
    return group->serves || search->totals.requests ||
           (usual >= percent(all - MIN(all, in_bursts), MIN_SHARE_PERCENT) &&
            usual >= percent(duration, MIN_CPU_PERCENT));
}

/* The application's own before a package's. Then the outermost function that is only ever called
 * for a burst, or else the innermost. */
static bool names_it_better(const struct activity *activity, const struct burst *one,
                            const struct burst *other)
{
    const struct function *functions = activity->profile->catalog.functions.items;
    int order =
        COMPARE(functions[other->function].module->origin, functions[one->function].module->origin);
    order = order ?: COMPARE(other->is_only_long, one->is_only_long);
    /* A caller's stretch may be longer by the usual work around the call. */
    int depth = stretch_compare_depth(one->longest, other->longest);
    return (order ?: one->is_only_long ? depth : -depth) < 0;
}

static bool bursts_coincide(const struct burst *one, const struct burst *other)
{
    for (size_t index = 0; index < other->kept; index++) {
        if (stretches_coincide(one->longest, &other->longest[index]))
            return true;
    }
    return false;
}

static int compare_bursts(const void *left, const void *right)
{
    const struct burst *one = left;
    const struct burst *other = right;
    return COMPARE(other->time, one->time) ?: COMPARE(one->function, other->function);
}

/* Takes the best name that is left, and drops the others for the same stretches. */
static void choose(const struct activity *activity, bursts *candidates, bursts *chosen)
{
    for (size_t round = 0; candidates->count && round < MAX_BURSTS; round++) {
        const struct burst *best = candidates->items;
        array_each (burst, candidates) {
            if (names_it_better(activity, burst, best))
                best = burst;
        }
        array_push(chosen, *best);
        best = &chosen->items[chosen->count - 1];
        size_t kept = 0;
        array_each (burst, candidates) {
            if (!bursts_coincide(burst, best) && !bursts_coincide(best, burst))
                candidates->items[kept++] = *burst;
        }
        candidates->count = kept;
    }
    array_sort(chosen, compare_bursts);
    chosen->count = MIN(chosen->count, MAX_BURSTS);
}

static void search_group(struct search *search, struct stretch_walker *walker,
                         const struct thread_group *group, bursts *found)
{
    search->totals = stretches_walk(walker, group, &search->sink);
    AUTO_ARRAY bursts candidates = {0};
    array_each (function, &search->long_ones) {
        struct burst burst;
        if (judge(search, group, function, &burst) && does_the_work(search, group, &burst))
            array_push(&candidates, burst);
    }
    choose(search->activity, &candidates, found);
    array_each (function, &search->seen)
        search->functions[*function] = (struct function_tally){0};
    search->seen.count = search->long_ones.count = 0;
}

bursts rare_bursts_of(const struct activity *activity)
{
    AUTO_FREE struct function_tally *functions =
        heap_allocate(activity->profile->catalog.functions.count, sizeof(*functions));
    struct search search = {{add_stretch}, activity, .functions = functions};
    CLEANUP(stretch_walker_deinit) struct stretch_walker walker;
    stretch_walker_init(&walker, activity, true, FRAMES_PER_STEP);
    bursts found = {0};
    array_each (group, &activity->groups) {
        if (!group->is_background)
            search_group(&search, &walker, group, &found);
    }
    array_deinit(&search.seen);
    array_deinit(&search.long_ones);
    return found;
}
