#include "analysis/bursts/burst_cause.h"

#include "analysis/waits/wait_chains.h"

/* A wait that happens all the time, as for the disk, is this slow now and then on a busy machine.
 */
#define MAX_NOISE (250 * MILLISECOND)
#define MIN_HISTORY (100 * MILLISECOND)

enum {
    MIN_USUAL_WAITS = 20,
    MAX_STEPS = 1 << 18, /* that are read for one burst */
    MAX_SPANS = 4096,
};

struct place_tally {
    struct burst_place place;
    uint64_t blocked;
    uint64_t in_wait; /* the time of the longest of those waits */
};

struct places {
    const struct activity *activity;
    struct map numbers; /* by function */
    ARRAY(struct place_tally) all;
    uint64_t time;
    size_t steps;
};

typedef ARRAY(struct sample_row) span_list;

static void places_deinit(struct places *places)
{
    map_deinit(&places->numbers);
    array_deinit(&places->all);
}

static void add_time(struct places *places, struct burst_place more)
{
    size_t number = map_get(&places->numbers, more.function, 0);
    if (!number || number > places->all.count) {
        array_push(&places->all,
                   (struct place_tally){.place = {more.function, .stack = more.stack}});
        map_put(&places->numbers, more.function, 0, number = places->all.count);
    }
    struct place_tally *tally = &places->all.items[number - 1];
    tally->place.time += more.time;
    places->time += more.time;
    tally->blocked += more.wait ? more.time : 0;
    if (more.wait && more.time > tally->in_wait) {
        tally->place.wait = more.wait;
        tally->place.stack = more.stack;
        tally->in_wait = more.time;
    }
}

static struct burst_place main_place(const struct places *places)
{
    struct place_tally best = {0};
    array_each (tally, &places->all) {
        if (tally->place.time > best.place.time)
            best = *tally;
    }
    if (best.blocked <= best.place.time / 3)
        best.place.wait = NULL;
    return best.place;
}

static struct burst_place place_of(const struct activity *activity,
                                   const struct activity_step *step)
{
    return (struct burst_place){
        wait_stacks_site(activity->stacks, step->stack, step->end), step->length,
        step->span ? &activity->waits->items[step->span->group] : NULL, step->stack};
}

static void add_stretch(struct places *places, const struct burst *burst,
                        const struct stretch *stretch, span_list *spans)
{
    if (stretch->range.from >= stretch->range.to)
        return;
    struct step_reader reader =
        steps_of(places->activity, burst->group, stretch->task, stretch->range);
    for (struct activity_step step; places->steps++ < MAX_STEPS && steps_next(&reader, &step);) {
        if (step.kind == STEP_RESTS)
            continue;
        add_time(places, place_of(places->activity, &step));
        if (step.span && spans->count < MAX_SPANS)
            array_push(spans, *step.span);
    }
}

/* Shares the time among the samples that the waker has in the range. A chain says only that it ran.
 */
static void add_running(struct places *places, const struct wait_chain *chain,
                        struct time_range range)
{
    const struct activity *activity = places->activity;
    uint32_t task = activity->waits->tasks[chain->runner->attributes->waker.thread];
    uint64_t sampled = 0;
    struct activity_step step;
    struct step_reader reader = steps_of(activity, NULL, task, range);
    while (places->steps++ < MAX_STEPS && steps_next(&reader, &step))
        sampled += step.kind == STEP_RUNS ? step.length : 0;
    reader = steps_of(activity, NULL, task, range);
    while (sampled && places->steps++ < MAX_STEPS && steps_next(&reader, &step)) {
        if (step.kind != STEP_RUNS)
            continue;
        struct burst_place place = place_of(activity, &step);
        place.time = (uint64_t)((double)place.time * (double)chain->weight /
                                (double)MAX(sampled, chain->weight));
        add_time(places, place);
    }
}

/* Whether the function waits often and briefly, and did so well before the burst. */
static bool is_usual_wait(const struct waits *waits, const struct wait_item *wait, uint64_t before)
{
    struct wait_sum sum = {0};
    uint64_t first = UINT64_MAX;
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        if (item->place.function != wait->place.function || item->kind != wait->kind)
            continue;
        const struct group_stats *stats = &waits->metric->stats.items[index];
        sum.count += MAX(stats->recorded_count, (double)item->sum.samples);
        sum.weight += stats->recorded_weight;
        first = MIN(first, stats->first_time);
    }
    return sum.count >= MIN_USUAL_WAITS && (double)sum.weight < sum.count * (double)MIN_BURST / 2 &&
           saturating_add(first, MIN_HISTORY) < before;
}

/* Follows the waits of the longest stretch. Returns the part of their time in which the holder had
 * no CPU or was paused for a collection. */
static uint64_t follow(struct burst_cause *cause, const struct activity *activity,
                       const span_list *spans, struct time_range range)
{
    AUTO_ARRAY wait_chains chains =
        wait_chains_of_spans(activity->waits, spans->items, spans->count);
    CLEANUP(places_deinit) struct places places = {.activity = activity};
    uint64_t excused = 0;
    array_each (chain, &chains) {
        const struct wait_item *last = chain->steps[chain->count - 1];
        if (chain->steps[0]->place.function != cause->own.function)
            continue;
        if (chain->runner)
            add_running(&places, chain, range);
        else if (wait_is_for_cpu(last->kind) || last->kind == WAIT_GC)
            excused += chain->weight;
        else if (chain->count > 1)
            add_time(&places, (struct burst_place){last->place.function, chain->weight, last,
                                                   last->key->stack});
    }
    cause->holder = main_place(&places);
    return excused;
}

struct burst_cause burst_cause_of(const struct activity *activity, const struct burst *burst)
{
    struct burst_cause cause = {0};
    CLEANUP(places_deinit) struct places places = {.activity = activity};
    AUTO_ARRAY span_list spans = {0};
    add_stretch(&places, burst, burst->longest, &spans);
    cause.own = main_place(&places);
    uint64_t length = places.time;
    const struct wait_item *wait = cause.own.wait;
    if (wait) {
        length -= MIN(length, follow(&cause, activity, &spans, burst->longest->range));
        if (cause.holder.time < length / 3 || cause.holder.function < FUNCTION_LABEL_COUNT)
            cause.holder = (struct burst_place){0};
        else
            wait = cause.holder.wait;
        cause.release = cause.holder.function ? cause.own.wait->waker.function : 0;
    }
    /* Where the holder is unknown, it may have been preempted. */
    bool is_doubtful =
        wait && (wait->kind == WAIT_LOCK || is_usual_wait(activity->waits, wait, burst->first));
    cause.is_noise = cause.own.wait && length < (is_doubtful ? MAX_NOISE : MIN_BURST);
    return cause;
}
