#include "analysis/diff/drift.h"

#include <math.h>

enum {
    MIN_SAMPLES = 20,
    MIN_WITNESSES = 10,
    MAX_WITNESSES = 40,
};

#define MIN_DRIFT 0.01
#define MAX_DRIFT 0.3
#define DRIFT_STEP 1.05

/* Witnesses are compared in pairs, and only the closest pairs count, so that even half of them
 * changing together is not taken for drift. Of normal values, this share is within this bound. */
#define CLOSE_SHARE 0.383
#define CLOSE_BOUND 0.5

/* Real drift has far longer tails than the normal distribution that fits its middle. */
#define TAIL_FACTOR 2

/* A hot function. The variances are of the logarithm of its ratio. */
struct witness {
    const struct diff_series *series;
    double share;
    double logarithm;
    double sampling_variance;
    double unit_drift_variance;
};

typedef ARRAY(struct witness) witness_list;

static int compare_witnesses(const void *left, const void *right)
{
    const struct witness *one = left;
    const struct witness *other = right;
    return COMPARE(other->share, one->share) ?: COMPARE(one->logarithm, other->logarithm);
}

static witness_list find_witnesses(const struct diff_yardstick *yardstick,
                                   const struct diff_totals *totals)
{
    witness_list witnesses = {0};
    for (uint32_t function = 1; function < totals->function_count; function++) {
        const struct diff_series *series =
            diff_totals_series(totals, (struct diff_subject){function, DIFF_SELF});
        const struct cost *cost = series->cost;
        if (MIN(cost[0].samples, cost[1].samples) >= MIN_SAMPLES && cost[0].weight &&
            cost[1].weight && !series->fickle[0])
            array_push(&witnesses,
                       (struct witness){.series = series,
                                        .share = diff_noise_share(series, yardstick->recorded),
                                        .logarithm =
                                            log((double)cost[1].weight / (double)cost[0].weight)});
    }
    array_sort(&witnesses, compare_witnesses);
    witnesses.count = MIN(witnesses.count, MAX_WITNESSES);
    array_each (witness, &witnesses) {
        witness->unit_drift_variance = 1 + DIFF_NOISE_SMALL_SHARE / witness->share;
        for (enum diff_side side = 0; side < DIFF_SIDES; side++)
            witness->sampling_variance += diff_noise_sampling(yardstick, witness->series, side) /
                                          pow((double)witness->series->cost[side].weight, 2);
    }
    return witnesses;
}

static bool explains_scatter(const witness_list *witnesses, double drift)
{
    double pairs = 0, close = 0;
    array_each (one, witnesses) {
        for (const struct witness *other = witnesses->items; other < one; other++) {
            double variance =
                one->sampling_variance + other->sampling_variance +
                drift * drift * (one->unit_drift_variance + other->unit_drift_variance);
            pairs++;
            close += fabs(one->logarithm - other->logarithm) <= CLOSE_BOUND * sqrt(variance);
        }
    }
    return close >= CLOSE_SHARE * pairs;
}

double diff_drift_estimate(const struct diff_yardstick *yardstick, const struct diff_totals *totals)
{
    AUTO_ARRAY witness_list witnesses = find_witnesses(yardstick, totals);
    double drift = MIN_DRIFT;
    while (witnesses.count >= MIN_WITNESSES && drift < MAX_DRIFT &&
           !explains_scatter(&witnesses, drift / TAIL_FACTOR))
        drift *= DRIFT_STEP;
    return drift;
}
