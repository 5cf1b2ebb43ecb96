#include "analysis/diff/diff.h"

#include <math.h>
#include <string.h>

#include "analysis/diff/moves.h"

/* With less than this of both in common functions, they are not versions of one program. */
#define MIN_COMMON_SHARE 0.1

/* A cut stack is missing from its callers' totals. */
#define MAX_CUT_DIFFERENCE 0.03

#define MAIN_CALLER_SHARE 0.7

/* A subject is the same only if its confidence interval lies within this percentage of the whole.
 */
#define EQUIVALENCE_MARGIN 5.0

struct candidate {
    struct diff_subject subject;
    double order;
};

const char *diff_verdict_key(enum diff_verdict verdict)
{
    static const char *const keys[] = {
        [DIFF_SAME] = "same", [DIFF_UNCLEAR] = "unclear", [DIFF_GREW] = "grew",
        [DIFF_NEW] = "new",   [DIFF_SHRANK] = "shrank",   [DIFF_GONE] = "gone"};
    return keys[verdict];
}

static struct diff_row row_of(const struct diff *diff, struct diff_subject subject, int direction)
{
    const struct diff_series *series = diff_totals_series(&diff->test.passing, subject);
    bool is_shared = diff_totals_is_shared(&diff->test.recorded, subject.function);
    enum diff_verdict growth = is_shared ? DIFF_GREW : DIFF_NEW;
    enum diff_verdict saving = is_shared ? DIFF_SHRANK : DIFF_GONE;
    return (struct diff_row){
        .subject = subject,
        .function = &diff->match.functions.items[subject.function],
        .verdict = direction > 0   ? growth
                   : direction < 0 ? saving
                                   : DIFF_SAME,
        .measure = diff_significance_measure(&diff->test, &diff->test.passing, subject),
        .cost = {series->cost[DIFF_BEFORE], series->cost[DIFF_AFTER]},
    };
}

/* `calls` marks those that are the row's. */
static const struct diff_function *main_caller(const struct diff *diff, const struct diff_row *row,
                                               const bool *calls)
{
    AUTO_FREE double *changes = heap_allocate(diff->match.functions.count, sizeof(*changes));
    AUTO_FREE uint32_t *callers = heap_allocate(diff->tree.calls.count, sizeof(*callers));
    for (size_t number = 1; number < diff->tree.calls.count; number++) {
        const struct diff_call *call = &diff->tree.calls.items[number];
        if (!calls[number])
            continue;
        callers[number] = calls[call->parent] ? callers[call->parent]
                                              : diff->tree.calls.items[call->parent].function;
    }
    array_each (leaf, &diff->tree.leaves) {
        if (leaf->passes && calls[leaf->call])
            changes[callers[leaf->call]] +=
                (double)leaf->cost[DIFF_AFTER].weight / diff->test.reference.scale -
                (double)leaf->cost[DIFF_BEFORE].weight;
    }
    size_t best = FUNCTION_ROOT;
    for (size_t function = 0; function < diff->match.functions.count; function++) {
        if (changes[function] / row->measure.change > changes[best] / row->measure.change)
            best = function;
    }
    return best >= FUNCTION_LABEL_COUNT && changes[best] / row->measure.change >= MAIN_CALLER_SHARE
               ? &diff->match.functions.items[best]
               : NULL;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *one = left;
    const struct candidate *other = right;
    return COMPARE(one->order, other->order)
               ?: COMPARE(one->subject.scope, other->subject.scope)
                      ?: COMPARE(one->subject.function, other->subject.function);
}

/* Of callers that only pass their time on, the innermost is the one to name. */
static uint32_t *measure_depths(const struct diff *diff)
{
    AUTO_FREE uint32_t *calls = heap_allocate(diff->tree.calls.count, sizeof(*calls));
    uint32_t *depths = heap_allocate(diff->match.functions.count, sizeof(*depths));
    for (size_t number = 1; number < diff->tree.calls.count; number++) {
        const struct diff_call *call = &diff->tree.calls.items[number];
        calls[number] = calls[call->parent] + 1;
        depths[call->function] = MAX(depths[call->function], calls[number]);
    }
    return depths;
}

/* Takes the narrowest subjects first, and each only for what the earlier ones leave unexplained. So
 * a function's callers are not listed for its change, but one that calls many others more is. */
static void find_changes(struct diff *diff)
{
    const struct diff_significance *test = &diff->test;
    AUTO_FREE uint32_t *depths = measure_depths(diff);
    AUTO_ARRAY ARRAY(struct candidate) candidates = {0};
    for (uint32_t function = 1; function < diff->match.functions.count; function++) {
        for (enum diff_scope scope = 0; scope <= (test->trusts_totals ? DIFF_TOTAL : DIFF_SELF);
             scope++) {
            struct diff_subject subject = {function, scope};
            const struct diff_series *series = diff_totals_series(&test->passing, subject);
            if (!diff_significance_direction(test, &test->passing, subject))
                continue;
            bool is_plain = scope == DIFF_SELF && !series->steady[0] && !series->steady[1];
            double share = diff_noise_share(series, diff_totals_whole(&test->passing));
            array_push(&candidates,
                       (struct candidate){subject, share - is_plain - depths[function] * 1e-12});
        }
    }
    array_sort(&candidates, compare_candidates);
    AUTO_FREE uint32_t *callers = diff_moves_shared_callers(test);
    CLEANUP(diff_totals_deinit) struct diff_totals open;
    diff_totals_init(&open, &diff->tree, diff->match.functions.count, DIFF_PASSING);
    array_each (candidate, &candidates) {
        struct diff_subject subject = candidate->subject;
        int direction = diff_significance_direction(test, &test->passing, subject);
        if (diff_significance_direction(test, &open, subject) != direction)
            continue;
        /* A new function between two old ones adds nothing, and then its caller has not grown. */
        struct diff_subject caller = {callers[subject.function], DIFF_TOTAL};
        if (subject.scope == DIFF_TOTAL &&
            !diff_totals_is_shared(&test->recorded, subject.function) &&
            diff_significance_measure(test, &open, caller).change /
                    diff_significance_measure(test, &open, subject).change <
                0.5)
            continue;
        struct diff_row row = row_of(diff, subject, direction);
        AUTO_FREE bool *calls = diff_totals_calls_of(&open, subject);
        row.caller = main_caller(diff, &row, calls);
        array_push(&diff->rows, row);
        array_each (leaf, &diff->tree.leaves) {
            if (leaf->passes && !leaf->is_explained && calls[leaf->call]) {
                diff_totals_remove(&open, leaf);
                leaf->is_explained = true;
            }
        }
    }
    diff->change_count = diff->rows.count;
}

static void list_others(struct diff *diff)
{
    AUTO_FREE bool *is_listed = heap_allocate(diff->match.functions.count, sizeof(*is_listed));
    array_each (row, &diff->rows)
        is_listed[row->subject.function] |= row->subject.scope == DIFF_SELF;
    for (uint32_t function = 1; function < diff->match.functions.count; function++) {
        struct diff_subject subject = {function, DIFF_SELF};
        const struct diff_series *series = diff_totals_series(&diff->test.passing, subject);
        if (!is_listed[function] && (series->cost[0].weight || series->cost[1].weight))
            array_push(&diff->rows, row_of(diff, subject, 0));
    }
}

/* The noise of what the machine dominates is as large as its time, so there only a difference that
 * was seen counts. */
static bool is_unclear(const struct diff *diff, const struct diff_row *row)
{
    const struct diff_significance *test = &diff->test;
    double change = fabs(row->measure.change);
    double noise = diff_significance_noise_of_program(test, row->subject);
    return diff_percent(diff, change + fmax(noise, change)) > EQUIVALENCE_MARGIN &&
           !diff_significance_direction(test, &test->passing, row->subject);
}

static void mark_if_unclear(struct diff *diff, struct diff_row *row)
{
    if (row->verdict != DIFF_SAME || !is_unclear(diff, row))
        return;
    row->verdict = DIFF_UNCLEAR;
    const struct diff_row *largest = &diff->most_unclear;
    if (largest->verdict != DIFF_UNCLEAR ||
        (largest->subject.scope == row->subject.scope && row->subject.function &&
         fabs(row->measure.change) > fabs(largest->measure.change)))
        diff->most_unclear = *row;
}

static void find_unclear(struct diff *diff)
{
    array_each (row, &diff->rows)
        mark_if_unclear(diff, row);
    /* Beside a change, its callers' totals are noisy for no reason of their own. */
    bool tries_totals = diff->test.trusts_totals && !diff->change_count &&
                        diff->most_unclear.verdict != DIFF_UNCLEAR;
    for (uint32_t function = 1; tries_totals && function < diff->match.functions.count;
         function++) {
        struct diff_row row = row_of(diff, (struct diff_subject){function, DIFF_TOTAL}, 0);
        if (row.cost[DIFF_BEFORE].weight || row.cost[DIFF_AFTER].weight)
            mark_if_unclear(diff, &row);
    }
    mark_if_unclear(diff, &diff->whole);
}

static int rank_of(const struct diff_row *row)
{
    return diff_is_change(row->verdict) ? row->measure.change < 0 : 2;
}

static void find_hottest(struct diff *diff)
{
    uint64_t largest = 0;
    array_each (row, &diff->rows) {
        if (!diff_is_change(row->verdict) && row->cost[DIFF_BEFORE].weight > largest &&
            !diff_totals_series(&diff->test.passing, row->subject)->machine_noise[DIFF_BEFORE]) {
            largest = row->cost[DIFF_BEFORE].weight;
            diff->hottest = row;
        }
    }
    if (diff->hottest)
        diff->sensitivity =
            diff_significance_sensitivity(&diff->test, diff->hottest->subject.function);
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *one = left;
    const struct diff_row *other = right;
    int order = COMPARE(rank_of(one), rank_of(other))
                    ?: COMPARE(fabs(other->measure.change), fabs(one->measure.change));
    if (!order)
        order = strcmp(one->function->name, other->function->name);
    if (!order)
        order = COMPARE(one->subject.function, other->subject.function);
    return order ?: COMPARE(one->subject.scope, other->subject.scope);
}

static struct error *weigh_cut_stacks(struct diff *diff,
                                      const struct diff_source sources[DIFF_SIDES])
{
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        double all = 0, cut = 0;
        array_each (group, &sources[side].batches->groups) {
            all += (double)group->cost.weight;
            cut += group->end == STACK_WHOLE ? 0 : (double)group->cost.weight;
        }
        if (all <= 0)
            return error_new("the samples of the %s recording weigh nothing",
                             side == DIFF_BEFORE ? "first" : "second");
        diff->cut_shares[side] = cut / all;
    }
    return NULL;
}

static struct error *check_common_code(const struct diff_totals *totals)
{
    const struct diff_series *whole = diff_totals_whole(totals);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        double common = 0;
        for (uint32_t function = 1; function < totals->function_count; function++) {
            struct diff_subject subject = {function, DIFF_SELF};
            if (diff_totals_is_shared(totals, function))
                common += (double)diff_totals_series(totals, subject)->cost[side].weight;
        }
        if (common >= MIN_COMMON_SHARE * (double)whole->cost[side].weight)
            return NULL;
    }
    return error_add(error_new("they have too little code in common to measure a change against"),
                     "if both did the same work, add --compare total; under the same load, "
                     "--compare rate");
}

static struct error *build_and_test(struct diff *diff, const struct diff_source sources[DIFF_SIDES],
                                    enum diff_basis basis)
{
    diff_significance_deinit(&diff->test);
    diff_tree_deinit(&diff->tree);
    TRY(diff_tree_init(&diff->tree, sources, &diff->match, diff->new_numbers));
    diff_significance_init(&diff->test, &diff->tree, diff->match.functions.count, sources, basis,
                           fabs(diff->cut_shares[0] - diff->cut_shares[1]) <= MAX_CUT_DIFFERENCE);
    return basis == DIFF_BY_REST ? check_common_code(&diff->test.recorded) : NULL;
}

struct error *diff_init(struct diff *diff, const struct diff_source sources[DIFF_SIDES],
                        enum diff_basis basis)
{
    *diff = (struct diff){0};
    TRY(weigh_cut_stacks(diff, sources));
    diff_match_init(&diff->match, (const struct profile *const[]){sources[DIFF_BEFORE].profile,
                                                                  sources[DIFF_AFTER].profile});
    diff->new_numbers = heap_allocate(diff->match.functions.count, sizeof(*diff->new_numbers));
    for (uint32_t function = 0; function < diff->match.functions.count; function++)
        diff->new_numbers[function] = function;
    TRY(build_and_test(diff, sources, basis));
    if (diff_moves_find(&diff->test, diff->new_numbers))
        TRY(build_and_test(diff, sources, basis));
    struct diff_subject whole = {FUNCTION_ROOT, DIFF_TOTAL};
    diff->whole =
        row_of(diff, whole, diff_significance_direction(&diff->test, &diff->test.passing, whole));
    find_changes(diff);
    list_others(diff);
    array_sort(&diff->rows, compare_rows);
    find_unclear(diff);
    find_hottest(diff);
    return NULL;
}

void diff_deinit(struct diff *diff)
{
    array_deinit(&diff->rows);
    diff_significance_deinit(&diff->test);
    diff_tree_deinit(&diff->tree);
    free(diff->new_numbers);
    diff_match_deinit(&diff->match);
}

bool diff_lacks_reference(const struct diff *diff)
{
    return diff->hottest && !isfinite(diff->sensitivity);
}

double diff_percent(const struct diff *diff, double weight)
{
    const struct cost *whole = diff->whole.cost;
    double all = whole[DIFF_BEFORE].weight
                     ? (double)whole[DIFF_BEFORE].weight
                     : (double)whole[DIFF_AFTER].weight / diff->test.reference.scale;
    return all > 0 ? 100 * weight / all : 0;
}

double diff_growth(const struct diff_row *row)
{
    uint64_t before = row->cost[DIFF_BEFORE].weight;
    return before ? 100 * row->measure.change / (double)before : INFINITY;
}

static bool exceeds(const struct diff *diff, const struct diff_row *row, double percent)
{
    return diff_is_change(row->verdict) && diff_percent(diff, row->measure.change) > percent;
}

const struct diff_row *diff_excess(const struct diff *diff, double percent)
{
    if (diff->change_count && exceeds(diff, &diff->rows.items[0], percent))
        return &diff->rows.items[0];
    return exceeds(diff, &diff->whole, percent) ? &diff->whole : NULL;
}
