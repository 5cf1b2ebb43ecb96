#include "analysis/diff/noise.h"

#include <math.h>

enum {
    /* A timer divides a long stretch of work more evenly than chance would. Beyond this many
     * samples the batches are trusted to show that, down to a part of chance's variance. */
    FEW_SAMPLES = 50,
    MAX_EVENNESS = 4,
    FEW_BATCHES = 16,
    PHASE_REACH = 3, /* what lasts more batches than this may be a phase */
    PHASE_POINTS = DIFF_MAX_BATCHES / 2,
};

/* Neighbouring batches are alike by chance up to the first, and the second bounds the allowance. */
#define CHANCE_CORRELATION 0.2
#define MAX_CORRELATION 0.8
#define PHASE_CORRELATION 0.5
#define MIN_THRESHOLD 2.5

/* From run to run, the standard deviation of the time that the machine dominates. That time alone
 * is thus never a change. */
#define MACHINE_NOISE_DRIFT (1 / MIN_THRESHOLD)

/* One side's batches that have any samples or work, each less what its work accounts for. */
struct residuals {
    double values[DIFF_MAX_BATCHES];
    double sizes[DIFF_MAX_BATCHES];
    size_t count;
};

/* A series' weight on one side, by whether the reference is made of it. */
struct parts {
    double inside;
    double outside;
    double ratio; /* of their sum to the reference, if that is made of samples */
};

static double square(double value)
{
    return value * value;
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

double diff_noise_share(const struct diff_series *series, const struct diff_series *whole)
{
    double all = (double)whole->cost[0].weight + (double)whole->cost[1].weight;
    return all > 0 ? ((double)series->cost[0].weight + (double)series->cost[1].weight) / all : 0;
}

double diff_noise_threshold(double risk, double degrees_of_freedom)
{
    double normal = 0;
    for (int bit = 3; bit > -12; bit--) {
        if (erfc((normal + ldexp(1, bit)) / M_SQRT2) > risk)
            normal += ldexp(1, bit);
    }
    /* Wallace's approximation of Student's t (Annals of Mathematical Statistics 30, 1959). */
    double stretched = normal * (8 * degrees_of_freedom + 3) / (8 * degrees_of_freedom + 1);
    return sqrt(degrees_of_freedom * expm1(square(stretched) / degrees_of_freedom));
}

/* 0 for a batch that tells nothing. */
static double size_of(const struct diff_reference *reference, enum diff_side side, size_t batch)
{
    return reference->basis == DIFF_BY_RATE ? reference->work[side][batch]
                                            : (double)reference->recorded->batches[side][batch];
}

static struct residuals residuals_of(const struct diff_reference *reference,
                                     const struct diff_series *series, enum diff_side side)
{
    struct residuals residuals = {0};
    double ratio = (double)series->cost[side].weight / reference->all_work[side];
    for (size_t batch = 0; batch < DIFF_MAX_BATCHES; batch++) {
        double work = reference->work[side][batch];
        double size = size_of(reference, side, batch);
        if (size <= 0)
            continue;
        residuals.values[residuals.count] = (double)series->batches[side][batch] - ratio * work;
        residuals.sizes[residuals.count++] = size;
    }
    return residuals;
}

/* A running median follows a step exactly and ignores a burst, so only the burst remains. */
static struct residuals without_phases(const struct residuals *residuals)
{
    struct residuals rest = *residuals;
    for (size_t at = 0; at < residuals->count; at++) {
        double near[2 * PHASE_REACH + 1];
        size_t reach = MIN(at, residuals->count - 1 - at);
        reach = MIN(reach, PHASE_REACH);
        for (size_t index = 0; index <= 2 * reach; index++)
            near[index] =
                residuals->values[at - reach + index] / residuals->sizes[at - reach + index];
        qsort(near, 2 * reach + 1, sizeof(*near), compare_doubles);
        rest.values[at] -= near[reach] * residuals->sizes[at];
    }
    return rest;
}

/* Of the residuals' sum. Autocorrelated noise cancels out less. */
static double batch_variance(const struct residuals *residuals)
{
    double squares = 0, products = 0;
    for (size_t at = 0; at < residuals->count; at++) {
        squares += square(residuals->values[at]);
        products += at ? residuals->values[at] * residuals->values[at - 1] : 0;
    }
    if (residuals->count < 2 || squares <= 0)
        return 0;
    double correlation = fmin(fmax(products / squares - CHANCE_CORRELATION, 0), MAX_CORRELATION);
    return squares * (double)residuals->count / (double)(residuals->count - 1) * (1 + correlation) /
           (1 - correlation);
}

/* Each part is at least its pooled estimate from both sides, so a side with few samples does not
 * get a small variance. */
static struct parts parts_of(const struct diff_reference *reference,
                             const struct diff_series *series, enum diff_side side)
{
    bool is_sampled = reference->basis == DIFF_BY_REST;
    double inside[DIFF_SIDES], outside[DIFF_SIDES];
    for (enum diff_side each = 0; each < DIFF_SIDES; each++) {
        inside[each] = is_sampled ? (double)series->steady[each] : 0;
        outside[each] = (double)series->cost[each].weight - inside[each];
    }
    double portion = (side == DIFF_AFTER ? reference->scale : 1) / (1 + reference->scale);
    struct parts parts = {fmax(inside[side], portion * (inside[0] + inside[1])),
                          fmax(outside[side], portion * (outside[0] + outside[1])), 0};
    if (is_sampled)
        parts.ratio = (parts.inside + parts.outside) / reference->all_work[side];
    return parts;
}

static double sample_weight(struct cost cost, struct cost fallback)
{
    cost = cost.samples && cost.weight ? cost : fallback;
    return cost.samples ? (double)cost.weight / (double)cost.samples : 0;
}

static double counting_variance(double weight, double each, bool trusts_batches)
{
    double all = fmax(weight, 0) * each;
    return trusts_batches ? fmin(all, FEW_SAMPLES * square(each) + all / MAX_EVENNESS) : all;
}

/* The least that sampling leaves, whatever the batches say. */
static double min_variance(const struct diff_reference *reference, const struct diff_series *series,
                           enum diff_side side, bool trusts_batches)
{
    struct parts parts = parts_of(reference, series, side);
    struct cost recorded = reference->recorded->cost[side];
    double each = sample_weight(series->cost[side], recorded);
    return counting_variance(parts.outside, each, trusts_batches) +
           square(1 - parts.ratio) * counting_variance(parts.inside, each, trusts_batches) +
           square(parts.ratio) * counting_variance(reference->all_work[side] - parts.inside,
                                                   sample_weight(recorded, recorded),
                                                   trusts_batches);
}

double diff_noise_sampling(const struct diff_reference *reference, const struct diff_series *series,
                           enum diff_side side)
{
    struct residuals residuals = residuals_of(reference, series, side);
    if (reference->has_phases)
        residuals = without_phases(&residuals);
    return fmax(batch_variance(&residuals),
                min_variance(reference, series, side, residuals.count >= FEW_BATCHES));
}

static double change_of(const struct diff_reference *reference, const struct diff_series *series)
{
    return (double)series->cost[DIFF_AFTER].weight / reference->scale -
           (double)series->cost[DIFF_BEFORE].weight;
}

bool diff_noise_is_undersampled(const struct diff_reference *reference,
                                const struct diff_series *series)
{
    double variance = min_variance(reference, series, DIFF_BEFORE, true) +
                      min_variance(reference, series, DIFF_AFTER, true) / square(reference->scale);
    return square(change_of(reference, series)) <= square(MIN_THRESHOLD) * variance;
}

/* What differs from run to run, and so shows in no recording's batches. */
static double drift_variance(const struct diff_reference *reference,
                             const struct diff_series *series)
{
    double own = 0, machine_noise = 0;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        double scale = side == DIFF_AFTER ? reference->scale : 1;
        struct parts parts = parts_of(reference, series, side);
        double small = DIFF_NOISE_SMALL_SHARE * (double)reference->recorded->cost[side].weight;
        double spread =
            parts.outside * (parts.outside + small) +
            square(1 - parts.ratio) * parts.inside * (parts.inside + small) +
            square(parts.ratio) * fmax(reference->all_work[side] - parts.inside, 0) * small;
        own += spread / square(scale) / DIFF_SIDES;
        machine_noise = fmax(machine_noise, (double)series->machine_noise[side] / scale);
    }
    return square(reference->drift) * own + square(MACHINE_NOISE_DRIFT * machine_noise);
}

struct diff_measure diff_noise_measure(const struct diff_reference *reference,
                                       const struct diff_series *series, double risk)
{
    double variance = 0, welch_denominator = 0, bias = 0;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        double own = diff_noise_sampling(reference, series, side) /
                     square(side == DIFF_AFTER ? reference->scale : 1);
        size_t batches = 0;
        for (size_t batch = 0; batch < DIFF_MAX_BATCHES; batch++)
            batches += size_of(reference, side, batch) > 0;
        variance += own;
        bias = fmax(bias, reference->max_bias[side] * (double)series->cost[side].weight /
                              (side == DIFF_AFTER ? reference->scale : 1));
        welch_denominator += square(own) / (double)(MAX(batches, FEW_BATCHES) - 1);
    }
    variance += drift_variance(reference, series);
    /* The degrees of freedom are Welch's. A nanosecond of noise keeps rounding from counting. */
    double threshold = welch_denominator > 0
                           ? diff_noise_threshold(risk, square(variance) / welch_denominator)
                           : 0;
    return (struct diff_measure){change_of(reference, series),
                                 fmax(threshold, MIN_THRESHOLD) * sqrt(variance) + bias + 1};
}

/* The batches that lie at even steps through the weight of one side. */
static void choose_points(const struct diff_series *whole, enum diff_side side,
                          size_t points[PHASE_POINTS])
{
    size_t batch = 0;
    double passed = (double)whole->batches[side][0];
    for (size_t point = 0; point < PHASE_POINTS; point++) {
        double wanted = (double)whole->cost[side].weight * ((double)point + 0.5) / PHASE_POINTS;
        while (passed < wanted && batch + 1 < DIFF_MAX_BATCHES)
            passed += (double)whole->batches[side][++batch];
        points[point] = batch;
    }
}

bool diff_noise_has_phases(const struct diff_totals *totals)
{
    const struct diff_series *whole = diff_totals_whole(totals);
    size_t points[DIFF_SIDES][PHASE_POINTS];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        choose_points(whole, side, points[side]);
    double squares[DIFF_SIDES] = {0}, products = 0;
    for (uint32_t function = 1; function < totals->function_count; function++) {
        const struct diff_series *series =
            diff_totals_series(totals, (struct diff_subject){function, DIFF_TOTAL});
        for (size_t point = 0; diff_totals_is_shared(totals, function) && point < PHASE_POINTS;
             point++) {
            double excess[DIFF_SIDES];
            for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
                size_t batch = points[side][point];
                excess[side] =
                    (double)series->batches[side][batch] / (double)whole->batches[side][batch] -
                    (double)series->cost[side].weight / (double)whole->cost[side].weight;
                squares[side] += square(excess[side]);
            }
            products += excess[0] * excess[1];
        }
    }
    return products > PHASE_CORRELATION * sqrt(squares[0] * squares[1]);
}
