#include "analysis/bursts/steps.h"

#include "os/os.h"

/* No scheduler or quota keeps a thread from a CPU for longer, unless the machine is swamped. */
#define MAX_PREEMPTION (250 * MILLISECOND)

enum {
    /* A preempted thread runs in slices of several ticks, and one that blocks often does not. So
     * many of the samples on one side of a gap must follow each other directly. */
    NEIGHBOURS = 4,
    MIN_ADJACENT = 2,
    /* A group that blocks this many times as often elsewhere does not rest at a condition. */
    RARE_WAIT_RATIO = 20,
};

struct step_reader steps_of(const struct activity *activity, const struct thread_group *group,
                            uint32_t task, struct time_range range)
{
    const struct logged_tick *ticks = activity->ticks + activity->firsts[task];
    size_t count = activity->firsts[task + 1] - activity->firsts[task];
    struct step_reader reader = {
        activity,
        group,
        ticks,
        ticks + (range.from ? array_items_up_to(ticks, count, sizeof(*ticks), range.from) : 0),
        ticks + array_items_up_to(ticks, count, sizeof(*ticks), range.to),
        .range = range,
    };
    if (activity->waits) {
        reader.span = timeline_during(&activity->waits->timeline, task, range, &count);
        reader.end_span = reader.span + count;
    }
    return reader;
}

static bool looks_preempted(const struct step_reader *reader)
{
    const struct logged_tick *tick = reader->tick;
    size_t before = 0;
    size_t after = 0;
    for (ptrdiff_t distance = 1; distance <= NEIGHBOURS; distance++) {
        before += tick - reader->first_tick > distance && !tick[-distance].gaps;
        after += reader->end_tick - tick > distance && !tick[distance].gaps;
    }
    return MAX(before, after) >= MIN_ADJACENT && tick->time - reader->last_time <= MAX_PREEMPTION;
}

/* With waits, those say where the thread rested, unless the shortest of them were dropped. */
static bool gaps_count(const struct activity *activity)
{
    return !activity->waits || activity->waits->spans->max_dropped_value;
}

/* A pause that is the sum of many says nothing of any one moment. */
static bool is_paused(const struct step_reader *reader, uint64_t time)
{
    const struct activity *activity = reader->activity;
    if (!activity->gc->pauses.count)
        return false;
    uint32_t pid = activity->profile->recording->threads.items[reader->tick->thread].pid;
    const struct gc_pause *pause = gc_log_next(activity->gc, pid, time);
    return pause && pause->time <= time && pause->length >= pause->span / 2;
}

static bool rests_before_tick(const struct step_reader *reader)
{
    const struct logged_tick *tick = reader->tick;
    if (!tick->gaps || !gaps_count(reader->activity) ||
        tick->time - MIN(tick->time, reader->last_time) <= tick->weight)
        return false;
    if (is_paused(reader, tick->time - (tick->time - reader->last_time) / 2))
        return false;
    return reader->activity->gaps_are_exact || !looks_preempted(reader);
}

/* A thread with no known place to wait for work must do that in one of its sleeps or conditions. */
static bool is_rest(const struct step_reader *reader, const struct wait_item *item)
{
    const struct thread_group *group = reader->group;
    bool may_rest = item->kind == WAIT_SLEEP || item->kind == WAIT_CONDITION ||
                    item->kind == WAIT_PIPE || item->kind == WAIT_OTHER;
    if (item->idle || item->is_unknown)
        return true;
    if (!may_rest || !group || group->has_idle_loop ||
        wait_stacks_read(reader->activity->stacks, item->key->stack)->handler)
        return false;
    return item->kind != WAIT_CONDITION || !item->attributes->waker.thread ||
           item->sum.count * RARE_WAIT_RATIO > group->blocks;
}

static bool read_span(struct step_reader *reader, struct activity_step *step)
{
    const struct sample_row *span = reader->span++;
    const struct wait_item *item = &reader->activity->waits->items[span->group];
    struct sample_row part = *span;
    if (wait_is_for_cpu(item->kind) || item->kind == WAIT_GC || !item->key->stack ||
        !sample_row_clip(&part, reader->range))
        return false;
    /* A short wait stands for others too, but a long one is no longer for the ones it weighs for.
     */
    uint64_t limit = MAX(part.duration, reader->activity->profile->recording->header.period);
    uint64_t kept = filter_overlap(reader->activity->filter, part.time, part.duration);
    *step = (struct activity_step){
        kept < part.duration || is_rest(reader, item) ? STEP_RESTS : STEP_WAITS,
        {part.time, saturating_add(part.time, part.duration)},
        MIN(part.value, limit),
        item->key->thread,
        item->key->stack,
        item->key->end,
        span->is_retry ? 0 : (double)span->value / (double)span->duration,
        span,
    };
    return true;
}

static bool read_tick(struct step_reader *reader, struct activity_step *step)
{
    const struct logged_tick *tick = reader->tick;
    const struct filter *filter = reader->activity->filter;
    uint64_t since = MIN(reader->last_time, tick->time);
    bool skips_time = filter->times.count > 1 &&
                      filter_overlap(filter, since, tick->time - since) < tick->time - since;
    if (!reader->has_rested && (skips_time || rests_before_tick(reader))) {
        *step = (struct activity_step){STEP_RESTS, {since, since}, .blocks = tick->gaps};
        return reader->has_rested = true;
    }
    uint64_t from = MAX(since, tick->time - MIN(tick->time, tick->weight));
    bool may_have_blocked = !reader->has_rested && !reader->activity->waits;
    *step = (struct activity_step){STEP_RUNS,
                                   {from, tick->time},
                                   tick->weight,
                                   tick->thread,
                                   tick->stack,
                                   tick->end,
                                   .blocks = may_have_blocked ? tick->gaps : 0};
    bool collects = is_paused(reader, tick->time);
    reader->last_time = MAX(reader->last_time, tick->time);
    reader->has_rested = false;
    reader->tick++;
    return !collects;
}

bool steps_next(struct step_reader *reader, struct activity_step *step)
{
    for (;;) {
        bool has_tick = reader->tick < reader->end_tick;
        bool has_span = reader->span != reader->end_span;
        if (!has_tick && !has_span)
            return false;
        bool is_tick = has_tick && (!has_span || reader->tick->time <= reader->span->time);
        if (is_tick ? read_tick(reader, step) : read_span(reader, step)) {
            reader->last_time = MAX(reader->last_time, step->range.to);
            return true;
        }
    }
}
