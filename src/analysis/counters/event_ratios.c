#include "analysis/counters/event_ratios.h"

#include <math.h>
#include <string.h>

#include "model/counter.h"

#define NODE(...) (&(const struct formula){__VA_ARGS__})
#define OPERANDS(...) .operands = ((const struct formula *const[]){__VA_ARGS__, NULL})

#define NUMBER(value) NODE(FORMULA_CONSTANT, .constant = (value))
#define COUNT(name) NODE(FORMULA_COUNT, .event = (name))
#define SAMPLES(name) NODE(FORMULA_SAMPLES, .event = (name))
#define PERIOD(name) NODE(FORMULA_PERIOD, .event = (name))
#define IF_REQUESTED(name, ...) NODE(FORMULA_IF_REQUESTED, .event = (name), OPERANDS(__VA_ARGS__))
#define ADD(...) NODE(FORMULA_ADD, OPERANDS(__VA_ARGS__))
#define SUBTRACT(...) NODE(FORMULA_SUBTRACT, OPERANDS(__VA_ARGS__))
#define TIMES(factor, term) NODE(FORMULA_MULTIPLY, OPERANDS(NUMBER(factor), term))
#define MULTIPLY(...) NODE(FORMULA_MULTIPLY, OPERANDS(__VA_ARGS__))
#define DIVIDE(...) NODE(FORMULA_DIVIDE, OPERANDS(__VA_ARGS__))
#define MIN_OF(...) NODE(FORMULA_MIN, OPERANDS(__VA_ARGS__))
#define MAX_OF(...) NODE(FORMULA_MAX, OPERANDS(__VA_ARGS__))
#define AT_LEAST(...) NODE(FORMULA_AT_LEAST, OPERANDS(__VA_ARGS__))
#define BOTH MIN_OF /* of conditions, which are 1 or 0 */
#define EITHER MAX_OF

/* Name the parts of a deep formula: clang-tidy's memory grows exponentially with the nesting. */
#define DEFINE(name, operation, ...) \
    static const struct formula name = {operation, OPERANDS(__VA_ARGS__)}
#define DEFINE_IF_REQUESTED(name, requested, ...) \
    static const struct formula name = {FORMULA_IF_REQUESTED, .event = (requested), \
                                        OPERANDS(__VA_ARGS__)}

enum {
    MIN_DIVISOR_SAMPLES = 100, /* with which a ratio errs by about a tenth */
    MIN_DIVIDEND_SAMPLES = 25,
};

/* A term with few samples, or none, still gives a ratio if one more sample would hardly move it: by
 * this much for each 1,000 of the divisor, or by this part of the pipeline's slots. */
#define MAX_PERIOD_PER_THOUSAND 0.1
#define MAX_PERIOD_PER_SLOT 0.05

/* The two formulas of a row that is `scale * dividend / divisor`. */
#define QUOTIENT(scale, dividend, divisor) \
    DIVIDE(TIMES(scale, COUNT(dividend)), COUNT(divisor)), \
        BOTH(AT_LEAST(SAMPLES(divisor), NUMBER(MIN_DIVISOR_SAMPLES)), \
             EITHER(AT_LEAST(SAMPLES(dividend), NUMBER(MIN_DIVIDEND_SAMPLES)), \
                    AT_LEAST(TIMES(MAX_PERIOD_PER_THOUSAND, COUNT(divisor)), \
                             TIMES(1000, PERIOD(dividend)))))

/* The top-down split is level 1 of Intel's TMA metrics (TMA_Metrics in the intel/perfmon
 * repository). Its terms below are in issue slots. From Ice Lake on a counter gives the slots, and
 * before that they follow from the cycles. */
enum {
    SKYLAKE_SLOTS_PER_CYCLE = 4,
    ICE_LAKE_SLOTS_PER_CYCLE = 5,
};

#define BY_GENERATION(from_ice_lake, earlier) IF_REQUESTED(COUNTER_SLOTS, from_ice_lake, earlier)
#define BY_SMT(with, without) IF_REQUESTED(COUNTER_CORE_RECOVERY, with, without)

/* These take COUNT or PERIOD. The first two are recorded only on processors that need them. */
#define DROPPED(OF) IF_REQUESTED(COUNTER_DROPPED, OF(COUNTER_DROPPED), NUMBER(0))
#define CLEARS(OF) \
    IF_REQUESTED(COUNTER_CLEARS, TIMES(ICE_LAKE_SLOTS_PER_CYCLE, OF(COUNTER_CLEARS)), NUMBER(0))
#define RECOVERY(OF) \
    BY_SMT(TIMES(SKYLAKE_SLOTS_PER_CYCLE / 2.0, OF(COUNTER_CORE_RECOVERY)), \
           TIMES(SKYLAKE_SLOTS_PER_CYCLE, OF(COUNTER_RECOVERY)))

/* With SMT a thread has half of a core's slots, or all of them while its sibling is halted. */
DEFINE(time_alone, FORMULA_MIN, NUMBER(1),
       DIVIDE(COUNT(COUNTER_ALONE), MAX_OF(NUMBER(1), COUNT(COUNTER_REFERENCE))));
DEFINE_IF_REQUESTED(share_of_core, COUNTER_CORE_RECOVERY, TIMES(0.5, ADD(NUMBER(1), &time_alone)),
                    NUMBER(1));

/* Each of these gives the term from Ice Lake on, and then the earlier one. */
DEFINE_IF_REQUESTED(slots, COUNTER_SLOTS, COUNT(COUNTER_SLOTS),
                    MULTIPLY(TIMES(SKYLAKE_SLOTS_PER_CYCLE, COUNT(COUNTER_CYCLES)),
                             &share_of_core));
DEFINE_IF_REQUESTED(retiring, COUNTER_SLOTS, COUNT(COUNTER_RETIRED_SLOTS), COUNT(COUNTER_RETIRED));
DEFINE_IF_REQUESTED(front_end, COUNTER_SLOTS, SUBTRACT(COUNT(COUNTER_UNDELIVERED), DROPPED(COUNT)),
                    COUNT(COUNTER_UNDELIVERED));
DEFINE_IF_REQUESTED(back_end, COUNTER_SLOTS, ADD(COUNT(COUNTER_BACK_END_SLOTS), CLEARS(COUNT)),
                    SUBTRACT(&slots, &front_end, COUNT(COUNTER_ISSUED), RECOVERY(COUNT)));
DEFINE_IF_REQUESTED(samples_of_slots, COUNTER_SLOTS, SAMPLES(COUNTER_SLOTS),
                    BY_SMT(MIN_OF(SAMPLES(COUNTER_CYCLES),
                                  TIMES(SKYLAKE_SLOTS_PER_CYCLE, SAMPLES(COUNTER_REFERENCE))),
                           SAMPLES(COUNTER_CYCLES)));
DEFINE_IF_REQUESTED(max_back_end_period, COUNTER_SLOTS,
                    MAX_OF(PERIOD(COUNTER_BACK_END_SLOTS), DROPPED(PERIOD), CLEARS(PERIOD)),
                    MAX_OF(PERIOD(COUNTER_ISSUED), RECOVERY(PERIOD)));

DEFINE(bad_speculation, FORMULA_SUBTRACT, &slots, &retiring, &front_end, &back_end);
DEFINE(max_period, FORMULA_MAX,
       BY_GENERATION(PERIOD(COUNTER_RETIRED_SLOTS), PERIOD(COUNTER_RETIRED)),
       PERIOD(COUNTER_UNDELIVERED), &max_back_end_period);

/* It reads every term, so the four parts are either all shown or all left out. */
DEFINE(split_has_enough_samples, FORMULA_MIN,
       AT_LEAST(&samples_of_slots, NUMBER(MIN_DIVISOR_SAMPLES)),
       AT_LEAST(TIMES(MAX_PERIOD_PER_SLOT, &slots), &max_period));

/* The two formulas of a row that is a percentage of the slots. The terms are sampled separately, so
 * a difference of them can fall outside 0 to 100. */
#define PART_OF_SLOTS(part) \
    TIMES(100, MIN_OF(MAX_OF(DIVIDE(&(part), &slots), NUMBER(0)), NUMBER(1))), \
        &split_has_enough_samples

/* The order is that of the columns in CSV, so add rows at the end. */
const struct event_ratio event_ratio_table[] = {
    [RATIO_IPC] = {"ipc", "IPC", "IPC", "Instructions per cycle", 2,
                   QUOTIENT(1, COUNTER_INSTRUCTIONS, COUNTER_CYCLES)},
    [RATIO_CACHE_MISSES] = {"cache_mpki", "Cache/ki", "Cache/ki",
                            "Cache misses per 1,000 instructions", 2,
                            QUOTIENT(1000, COUNTER_CACHE_MISSES, COUNTER_INSTRUCTIONS)},
    [RATIO_BRANCH_MISSES] = {"branch_mpki", "Branch/ki", "Branch/ki",
                             "Branch misses per 1,000 instructions", 2,
                             QUOTIENT(1000, COUNTER_BRANCH_MISSES, COUNTER_INSTRUCTIONS)},
    [RATIO_RETIRING] = {"retiring_percent", "Retire%", "Retiring %", "Slots that did useful work",
                        0, PART_OF_SLOTS(retiring)},
    [RATIO_BAD_SPECULATION] = {"bad_speculation_percent", "BadSpec%", "Bad spec. %",
                               "Slots lost to wrong guesses", 0, PART_OF_SLOTS(bad_speculation)},
    [RATIO_FRONT_END] = {"front_end_percent", "Front%", "Front end %",
                         "Slots with no instruction to take", 0, PART_OF_SLOTS(front_end)},
    [RATIO_BACK_END] = {"back_end_percent", "Back%", "Back end %",
                        "Slots that waited for memory or a unit", 0, PART_OF_SLOTS(back_end)},
};

const size_t event_ratio_count = COUNT_OF(event_ratio_table);
_Static_assert(COUNT_OF(event_ratio_table) <= MAX_RATIOS, "struct event_ratios holds them all");

/* A share of an event with n samples counts as n / (n + this) of itself, so that one sample of a
 * rare event does not outrank a busy function. */
#define PRIOR_SAMPLES NUMBER(10)
#define PART(op) NODE(op, .position = 0)
#define WHOLE(op) NODE(op, .position = 1)

const struct formula event_rank_share = {
    FORMULA_DIVIDE,
    OPERANDS(MULTIPLY(DIVIDE(WHOLE(FORMULA_SAMPLES), ADD(WHOLE(FORMULA_SAMPLES), PRIOR_SAMPLES)),
                      PART(FORMULA_COUNT)),
             WHOLE(FORMULA_COUNT))};

struct event_ratios event_ratios_of(const struct metric_list *events, const struct cost *costs)
{
    struct event_ratios ratios = {0};
    double has_enough = NAN;
    for (size_t index = 0; index < event_ratio_count; index++) {
        const struct event_ratio *ratio = &event_ratio_table[index];
        if (!index || ratio->has_enough_samples != ratio[-1].has_enough_samples)
            has_enough = formula_evaluate(ratio->has_enough_samples, events, costs);
        double value = isnan(has_enough) ? NAN : formula_evaluate(ratio->value, events, costs);
        ratios.is_recorded[index] = !isnan(value);
        ratios.values[index] = has_enough > 0 ? value : NAN;
    }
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

bool event_ratios_replace_event(const struct event_ratios *ratios, const char *name)
{
    return ratios->is_recorded[RATIO_RETIRING] && event_ratios_is_term(name);
}
