#include "analysis/diff/significance.h"

#include <math.h>

#include "analysis/diff/drift.h"

enum {
    MAX_ROUNDS = 100, /* what stands out after these is too small to move the reference */
};

/* The chance of any false finding among functions' own times, and half of it among their totals.
 * It is divided among the functions by their share of the time (a weighted Bonferroni correction),
 * so the many cold ones hardly raise the threshold for a hot one. */
#define FALSE_POSITIVE_RATE 0.01

/* Less than this much of the whole is what interrupts and neighbours add to any recording. */
#define MIN_CHANGE 0.01

/* Less than this much of a recording is too little to measure the rest against. */
#define MIN_REFERENCE_SHARE 0.05

/* That one part grew may equally mean that all else shrank. The likelier reading is the one in
 * which the rest kept its time, then one in which most functions did not change, then the one that
 * names a single function, and then growth. */
#define FAVOUR_KEPT_TIME 1.3
#define FAVOUR_FEW 1.5
#define FAVOUR_SELF 1.15
#define FAVOUR_GROWTH 1.1

static double ratio_of(const struct cost cost[DIFF_SIDES])
{
    return (double)cost[DIFF_AFTER].weight / (double)cost[DIFF_BEFORE].weight;
}

static void set_work(struct diff_reference *reference, const struct diff_series *work)
{
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        for (size_t batch = 0; batch < DIFF_MAX_BATCHES; batch++)
            reference->work[side][batch] = (double)work->batches[side][batch];
        reference->all_work[side] = (double)work->cost[side].weight;
    }
    reference->scale = reference->basis == DIFF_BY_TOTAL ? 1 : ratio_of(work->cost);
}

static struct diff_series durations_of(const struct diff_source sources[DIFF_SIDES])
{
    struct diff_series durations = {0};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        durations.cost[side].weight = sources[side].batches->length;
        for (uint32_t batch = 0; batch < DIFF_MAX_BATCHES; batch++)
            durations.batches[side][batch] = time_bins_duration(sources[side].batches, batch);
    }
    return durations;
}

static struct diff_measure measure_series(const struct diff_significance *test,
                                          const struct diff_totals *totals,
                                          struct diff_subject subject,
                                          const struct diff_series *series)
{
    bool is_filtered = totals != &test->recorded && test->passing.tree;
    const struct diff_series *whole =
        diff_totals_whole(is_filtered ? &test->passing : &test->recorded);
    bool is_nested = subject.scope == DIFF_TOTAL && subject.function != FUNCTION_ROOT;
    double risk =
        FALSE_POSITIVE_RATE * diff_noise_share(series, whole) / (is_nested ? 2 * test->depth : 1);
    struct diff_measure measure = diff_noise_measure(&test->reference, series, risk);
    measure.noise = fmax(measure.noise, MIN_CHANGE * (double)whole->cost[DIFF_BEFORE].weight);
    return measure;
}

struct diff_measure diff_significance_measure(const struct diff_significance *test,
                                              const struct diff_totals *totals,
                                              struct diff_subject subject)
{
    return measure_series(test, totals, subject, diff_totals_series(totals, subject));
}

double diff_significance_noise_of_program(const struct diff_significance *test,
                                          struct diff_subject subject)
{
    struct diff_series series = *diff_totals_series(&test->passing, subject);
    series.machine_noise[DIFF_BEFORE] = series.machine_noise[DIFF_AFTER] = 0;
    return measure_series(test, &test->passing, subject, &series).noise;
}

int diff_significance_direction(const struct diff_significance *test,
                                const struct diff_totals *totals, struct diff_subject subject)
{
    if (diff_noise_is_undersampled(&test->reference, diff_totals_series(totals, subject)))
        return 0;
    struct diff_measure measure = diff_significance_measure(test, totals, subject);
    return diff_noise_is_exceeded(measure) ? COMPARE(measure.change, 0) : 0;
}

/* What is left of the reference without the series' steady part, if that is enough. */
static bool leaves_enough(const struct diff_significance *test, const struct diff_series *series,
                          struct cost rest[DIFF_SIDES])
{
    bool is_enough = false;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        double left = test->reference.all_work[side] - (double)series->steady[side];
        if (left < 1)
            return false;
        rest[side] = (struct cost){.weight = (uint64_t)fmin(left, 0x1p63)};
        is_enough |=
            left >= MIN_REFERENCE_SHARE * (double)test->reference.recorded->cost[side].weight;
    }
    return is_enough;
}

static bool is_much_nearer(double ratio, double earlier, double aim)
{
    return 3 * fabs(log(ratio / aim)) < fabs(log(earlier / aim));
}

/* Above 0 only for a subject that stands out. */
static double outlier_score(const struct diff_significance *test, const struct diff_totals *steady,
                            struct diff_subject subject, double duration_ratio)
{
    const struct diff_series *series = diff_totals_series(steady, subject);
    struct cost rest[DIFF_SIDES];
    if (diff_noise_is_undersampled(&test->reference, series) || !leaves_enough(test, series, rest))
        return 0;
    struct diff_measure measure = diff_significance_measure(test, steady, subject);
    if (!diff_noise_is_exceeded(measure))
        return 0;
    bool keeps_time = is_much_nearer(ratio_of(rest), test->reference.scale, 1) ||
                      is_much_nearer(ratio_of(rest), test->reference.scale, duration_ratio);
    bool is_few = subject.scope == DIFF_SELF || series->cost[0].weight < rest[0].weight;
    return fabs(measure.change) / measure.noise * (keeps_time ? FAVOUR_KEPT_TIME : 1) *
           (keeps_time || is_few ? FAVOUR_FEW : 1) *
           (subject.scope == DIFF_SELF ? FAVOUR_SELF : 1) *
           (measure.change > 0 ? FAVOUR_GROWTH : 1);
}

static bool find_outlier(const struct diff_significance *test, const struct diff_totals *steady,
                         double duration_ratio, struct diff_subject *outlier)
{
    double best = 0;
    for (uint32_t function = 1; function < steady->function_count; function++) {
        bool has_total = test->trusts_totals && diff_totals_is_shared(&test->recorded, function);
        for (enum diff_scope scope = 0; scope <= (has_total ? DIFF_TOTAL : DIFF_SELF); scope++) {
            struct diff_subject subject = {function, scope};
            double score = outlier_score(test, steady, subject, duration_ratio);
            if (score > best) {
                best = score;
                *outlier = subject;
            }
        }
    }
    return best > 0;
}

static void find_steady(struct diff_significance *test, struct diff_tree *tree,
                        double duration_ratio)
{
    const struct diff_series *all = test->reference.recorded;
    bool has_others =
        all->machine_noise[0] < all->cost[0].weight && all->machine_noise[1] < all->cost[1].weight;
    array_each (leaf, &tree->leaves)
        leaf->is_steady = !leaf->is_machine_noise || !has_others;
    CLEANUP(diff_totals_deinit) struct diff_totals steady;
    diff_totals_init(&steady, tree, test->recorded.function_count, DIFF_STEADY);
    set_work(&test->reference, diff_totals_whole(&steady));
    struct diff_subject outlier = {0};
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (!find_outlier(test, &steady, duration_ratio, &outlier))
            break;
        AUTO_FREE bool *calls = diff_totals_calls_of(&steady, outlier);
        array_each (leaf, &tree->leaves) {
            if (leaf->is_steady && calls[leaf->call]) {
                diff_totals_remove(&steady, leaf);
                leaf->is_steady = false;
            }
        }
        set_work(&test->reference, diff_totals_whole(&steady));
    }
}

/* A timer goes on while the hypervisor steals the CPU, so samples may hold any part of that time.
 * Lost samples are missing from them. Neither is known by function. */
static double max_bias_of(const struct diff_source *source)
{
    const struct sample_table *table = source->profile->table;
    const struct run_progress *progress = &table->recording.progress;
    const struct steal_throttle *taken = &progress->steal_throttle;
    double kept = (double)sample_table_kept_samples(table);
    double bias = (double)progress->lost_samples / fmax(kept, 1);
    if (taken->knows_stolen && taken->wanted && metric_is_time(source->profile->metric))
        bias += (double)taken->stolen / (double)taken->wanted;
    return bias;
}

void diff_significance_init(struct diff_significance *test, struct diff_tree *tree,
                            size_t function_count, const struct diff_source sources[DIFF_SIDES],
                            enum diff_basis basis, bool trusts_totals)
{
    *test = (struct diff_significance){.trusts_totals = trusts_totals};
    diff_totals_init(&test->recorded, tree, function_count, DIFF_RECORDED);
    const struct diff_series *whole = diff_totals_whole(&test->recorded);
    for (uint32_t function = 1; function < function_count; function++) {
        struct diff_subject subject = {function, DIFF_TOTAL};
        test->depth += diff_noise_share(diff_totals_series(&test->recorded, subject), whole);
    }
    test->reference = (struct diff_reference){
        .basis = basis,
        .recorded = whole,
        .has_phases = diff_noise_has_phases(&test->recorded),
    };
    for (enum diff_side side = 0; basis != DIFF_BY_REST && side < DIFF_SIDES; side++)
        test->reference.max_bias[side] = max_bias_of(&sources[side]);
    struct diff_series durations = durations_of(sources);
    struct diff_reference plain = test->reference;
    plain.basis = DIFF_BY_TOTAL;
    set_work(&plain, whole);
    test->reference.drift = diff_drift_estimate(&plain, &test->recorded);
    if (basis == DIFF_BY_REST)
        find_steady(test, tree, ratio_of(durations.cost));
    else
        set_work(&test->reference, basis == DIFF_BY_RATE ? &durations : whole);
    diff_totals_init(&test->passing, tree, function_count, DIFF_PASSING);
}

void diff_significance_deinit(struct diff_significance *test)
{
    diff_totals_deinit(&test->recorded);
    diff_totals_deinit(&test->passing);
}

double diff_significance_sensitivity(const struct diff_significance *test, uint32_t function)
{
    struct diff_subject subject = {function, DIFF_SELF};
    const struct diff_series *series = diff_totals_series(&test->passing, subject);
    double before = (double)series->cost[DIFF_BEFORE].weight;
    struct cost rest[DIFF_SIDES];
    if (before <= 0)
        return INFINITY;
    double noise = diff_significance_measure(test, &test->passing, subject).noise / before;
    if (test->reference.basis != DIFF_BY_REST)
        return noise;
    /* While it is part of the reference, only the part of its growth that the rest lacks shows. */
    return leaves_enough(test, series, rest)
               ? noise * test->reference.all_work[DIFF_BEFORE] / (double)rest[DIFF_BEFORE].weight
               : INFINITY;
}

bool diff_significance_dominates_reference(const struct diff_significance *test,
                                           struct diff_subject subject)
{
    struct cost rest[DIFF_SIDES];
    return test->reference.basis == DIFF_BY_REST &&
           !leaves_enough(test, diff_totals_series(&test->passing, subject), rest);
}
