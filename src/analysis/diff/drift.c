#include "analysis/diff/drift.h"

#include <math.h>

enum {
    MIN_SAMPLES = 20,
    MIN_CONTROLS = 10,
    MAX_CONTROLS = 40,
};

#define MIN_DRIFT 0.01
#define MAX_DRIFT 0.3
#define DRIFT_STEP 1.05

/* Controls are compared in pairs, and only the closest pairs count, so that even half of them
 * changing together is not taken for drift. Of normal values, this share is within this bound. */
#define CLOSE_SHARE 0.383
#define CLOSE_BOUND 0.5

/* Real drift has far longer tails than the normal distribution that fits its middle. */
#define TAIL_FACTOR 2

/* A hot function, which serves as a control. The variances are of the logarithm of its ratio. */
struct control {
    const struct diff_series *series;
    double share;
    double logarithm;
    double sampling_variance;
    double unit_drift_variance;
};

typedef ARRAY(struct control) control_list;

static int compare_controls(const void *left, const void *right)
{
    const struct control *one = left;
    const struct control *other = right;
    return COMPARE(other->share, one->share) ?: COMPARE(one->logarithm, other->logarithm);
}

static control_list find_controls(const struct diff_reference *reference,
                                  const struct diff_totals *totals)
{
    control_list controls = {0};
    for (uint32_t function = 1; function < totals->function_count; function++) {
        const struct diff_series *series =
            diff_totals_series(totals, (struct diff_subject){function, DIFF_SELF});
        const struct cost *cost = series->cost;
        if (MIN(cost[0].samples, cost[1].samples) >= MIN_SAMPLES && cost[0].weight &&
            cost[1].weight && !series->machine_noise[0])
            array_push(&controls,
                       (struct control){.series = series,
                                        .share = diff_noise_share(series, reference->recorded),
                                        .logarithm =
                                            log((double)cost[1].weight / (double)cost[0].weight)});
    }
    array_sort(&controls, compare_controls);
    controls.count = MIN(controls.count, MAX_CONTROLS);
    array_each (control, &controls) {
        control->unit_drift_variance = 1 + DIFF_NOISE_SMALL_SHARE / control->share;
        for (enum diff_side side = 0; side < DIFF_SIDES; side++)
            control->sampling_variance += diff_noise_sampling(reference, control->series, side) /
                                          pow((double)control->series->cost[side].weight, 2);
    }
    return controls;
}

static bool explains_scatter(const control_list *controls, double drift)
{
    double pairs = 0, close = 0;
    array_each (one, controls) {
        for (const struct control *other = controls->items; other < one; other++) {
            double variance =
                one->sampling_variance + other->sampling_variance +
                drift * drift * (one->unit_drift_variance + other->unit_drift_variance);
            pairs++;
            close += fabs(one->logarithm - other->logarithm) <= CLOSE_BOUND * sqrt(variance);
        }
    }
    return close >= CLOSE_SHARE * pairs;
}

double diff_drift_estimate(const struct diff_reference *reference, const struct diff_totals *totals)
{
    AUTO_ARRAY control_list controls = find_controls(reference, totals);
    double drift = MIN_DRIFT;
    while (controls.count >= MIN_CONTROLS && drift < MAX_DRIFT &&
           !explains_scatter(&controls, drift / TAIL_FACTOR))
        drift *= DRIFT_STEP;
    return drift;
}
