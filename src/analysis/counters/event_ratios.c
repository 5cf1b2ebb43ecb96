/* The top-down formulas are the first level of Intel's TMA metrics. */
#include "analysis/counters/event_ratios.h"

#include <math.h>
#include <string.h>

#include "model/counter.h"

/* A count with few samples, or none, still gives a ratio if one sample more would hardly move it.
 */
#define MAX_STEP_OF_SLOTS 0.05
#define MAX_STEP_PER_THOUSAND 0.1

enum {
    MIN_DIVIDEND_SAMPLES = 25,
    OLD_WIDTH = 4, /* of the pipeline, in slots a cycle */
    ICE_LAKE_WIDTH = 5,
};

struct operands {
    const struct event_tally *tally;
    const struct cost *costs;
};

struct operand {
    double count; /* NAN unless it was counted */
    uint64_t samples;
    double step; /* what one sample stands for */
    bool was_wanted;
};

static struct operand operand_of(struct operands operands, const char *name)
{
    const struct tallied_event *event = event_tally_find(operands.tally, name);
    if (!event || !event->is_counted)
        return (struct operand){.count = NAN, .was_wanted = event != NULL};
    struct cost cost = operands.costs[event - operands.tally->events.items];
    struct cost typical = cost.samples ? cost : event->total;
    double step = typical.samples ? (double)typical.weight / (double)typical.samples : 0;
    return (struct operand){(double)cost.weight, cost.samples, step, true};
}

static void divide(struct event_ratios *ratios, enum event_ratio ratio, struct operand dividend,
                   struct operand divisor, double unit)
{
    ratios->is_recorded[ratio] = !isnan(dividend.count + divisor.count);
    if (divisor.samples >= RATIO_MIN_SAMPLES &&
        (dividend.samples >= MIN_DIVIDEND_SAMPLES ||
         1000 * dividend.step <= MAX_STEP_PER_THOUSAND * divisor.count))
        ratios->values[ratio] = unit * dividend.count / divisor.count;
}

/* In slots. Bad speculation is what the others leave. */
struct split {
    double slots;
    double retiring;
    double front_end;
    double back_end;
    double coarsest_step;
    uint64_t samples; /* behind `slots` */
};

static double slots_of(struct split *split, struct operand operand, double factor)
{
    split->coarsest_step = MAX(split->coarsest_step, factor * operand.step);
    return factor * operand.count;
}

static struct split split_with_slots(struct operands operands, struct operand slots)
{
    struct split split = {.slots = slots.count, .samples = slots.samples};
    split.retiring = slots_of(&split, operand_of(operands, COUNTER_RETIRED_SLOTS), 1);
    split.front_end = slots_of(&split, operand_of(operands, COUNTER_UNDELIVERED), 1);
    split.back_end = slots_of(&split, operand_of(operands, COUNTER_BACK_END_SLOTS), 1);
    /* Each correction is recorded only on the processors whose formulas have it. */
    struct operand dropped = operand_of(operands, COUNTER_DROPPED);
    struct operand clears = operand_of(operands, COUNTER_CLEARS);
    if (dropped.was_wanted)
        split.front_end -= slots_of(&split, dropped, 1);
    if (clears.was_wanted)
        split.back_end += slots_of(&split, clears, ICE_LAKE_WIDTH);
    return split;
}

static struct split split_with_cycles(struct operands operands)
{
    struct operand cycles = operand_of(operands, COUNTER_CYCLES);
    struct operand core_recovery = operand_of(operands, COUNTER_CORE_RECOVERY);
    struct split split = {.slots = OLD_WIDTH * cycles.count, .samples = cycles.samples};
    double recovery;
    if (core_recovery.was_wanted) {
        /* A thread has half of a core's slots, or all of them while its sibling is halted. */
        struct operand alone = operand_of(operands, COUNTER_ALONE);
        struct operand reference = operand_of(operands, COUNTER_REFERENCE);
        double share = alone.count / MAX(1, reference.count);
        split.slots *= (1 + MIN(1, share)) / 2;
        split.samples = MIN(split.samples, reference.samples * OLD_WIDTH);
        recovery = slots_of(&split, core_recovery, OLD_WIDTH / 2.0);
    } else {
        recovery = slots_of(&split, operand_of(operands, COUNTER_RECOVERY), OLD_WIDTH);
    }
    split.retiring = slots_of(&split, operand_of(operands, COUNTER_RETIRED), 1);
    split.front_end = slots_of(&split, operand_of(operands, COUNTER_UNDELIVERED), 1);
    double issued = slots_of(&split, operand_of(operands, COUNTER_ISSUED), 1);
    split.back_end = split.slots - split.front_end - issued - recovery;
    return split;
}

static void add_top_down(struct event_ratios *ratios, struct operands operands)
{
    struct operand slots = operand_of(operands, COUNTER_SLOTS);
    struct split split =
        slots.was_wanted ? split_with_slots(operands, slots) : split_with_cycles(operands);
    double rest = split.slots - split.retiring - split.front_end - split.back_end;
    if (isnan(rest))
        return;
    bool is_sure = split.samples >= RATIO_MIN_SAMPLES &&
                   split.coarsest_step <= MAX_STEP_OF_SLOTS * split.slots;
    double parts[] = {split.retiring, rest, split.front_end, split.back_end};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        ratios->is_recorded[RATIO_RETIRING + index] = true;
        /* The terms are sampled apart, so a difference of them can stray out of range. */
        if (is_sure)
            ratios->values[RATIO_RETIRING + index] =
                100 * MIN(MAX(parts[index] / split.slots, 0), 1);
    }
}

struct event_ratios event_ratios_of(const struct event_tally *tally, const struct cost *costs)
{
    struct event_ratios ratios = {0};
    for (size_t ratio = 0; ratio < RATIO_COUNT; ratio++)
        ratios.values[ratio] = NAN;
    struct operands operands = {tally, costs};
    struct operand instructions = operand_of(operands, COUNTER_INSTRUCTIONS);
    divide(&ratios, RATIO_IPC, instructions, operand_of(operands, COUNTER_CYCLES), 1);
    divide(&ratios, RATIO_CACHE_MISSES, operand_of(operands, COUNTER_CACHE_MISSES), instructions,
           1000);
    divide(&ratios, RATIO_BRANCH_MISSES, operand_of(operands, COUNTER_BRANCH_MISSES), instructions,
           1000);
    add_top_down(&ratios, operands);
    return ratios;
}

bool event_ratios_is_term(const char *name)
{
    static const char *const terms[] = {
        COUNTER_SLOTS,    COUNTER_RETIRED_SLOTS, COUNTER_BACK_END_SLOTS, COUNTER_DROPPED,
        COUNTER_CLEARS,   COUNTER_UNDELIVERED,   COUNTER_ISSUED,         COUNTER_RETIRED,
        COUNTER_RECOVERY, COUNTER_CORE_RECOVERY, COUNTER_ALONE,          COUNTER_REFERENCE};
    for (size_t index = 0; index < COUNT_OF(terms); index++) {
        if (strcmp(terms[index], name) == 0)
            return true;
    }
    return false;
}
