#include "analysis/diff/moves.h"

#include <math.h>

/* A function and its successor differ in size by less than this factor. */
#define RENAME_FACTOR 1.5

/* The caller is picked beforehand, so half of the usual noise is evidence enough. */
#define CALLER_NOISE 0.5

/* The weights of (function, host), for the functions that only one recording has. */
static struct map weigh_edges(const struct diff_significance *test, enum diff_scope scope)
{
    const struct diff_tree *tree = test->recorded.tree;
    AUTO_FREE uint32_t *callers = heap_allocate(tree->calls.count, sizeof(*callers));
    AUTO_FREE uint64_t *weights = heap_allocate(tree->calls.count, sizeof(*weights));
    for (size_t number = 1; number < tree->calls.count; number++) {
        const struct diff_call *call = &tree->calls.items[number];
        bool is_shared = diff_totals_is_shared(&test->recorded, call->function);
        callers[number] = is_shared ? call->function : callers[call->parent];
    }
    array_each (leaf, &tree->leaves)
        weights[leaf->call] += leaf->cost[DIFF_BEFORE].weight + leaf->cost[DIFF_AFTER].weight;
    struct map edges = {0};
    for (size_t number = tree->calls.count - 1; number > 0; number--) {
        const struct diff_call *call = &tree->calls.items[number];
        if (weights[number] && callers[number] != call->function)
            map_put(&edges, call->function, callers[number],
                    map_get(&edges, call->function, callers[number]) + weights[number]);
        if (scope == DIFF_TOTAL)
            weights[call->parent] += weights[number];
    }
    return edges;
}

uint32_t *diff_moves_shared_callers(const struct diff_significance *test)
{
    CLEANUP(map_deinit) struct map edges = weigh_edges(test, DIFF_TOTAL);
    uint32_t *callers = heap_allocate(test->recorded.function_count, sizeof(*callers));
    map_each (edge, &edges) {
        uint64_t best = map_get(&edges, edge->first, callers[edge->first]);
        if (edge->value > best || (edge->value == best && edge->second < callers[edge->first]))
            callers[edge->first] = (uint32_t)edge->second;
    }
    return callers;
}

static struct diff_measure measure_self(const struct diff_significance *test, uint32_t function)
{
    return diff_significance_measure(test, &test->passing,
                                     (struct diff_subject){function, DIFF_SELF});
}

/* For each function that came or went beyond the noise, the change in its own time; else 0. */
static double *weigh_unshared(const struct diff_significance *test)
{
    double *changes = heap_allocate(test->recorded.function_count, sizeof(*changes));
    for (uint32_t function = FUNCTION_LABEL_COUNT; function < test->recorded.function_count;
         function++) {
        if (!diff_totals_is_shared(&test->recorded, function) &&
            diff_significance_direction(test, &test->passing,
                                        (struct diff_subject){function, DIFF_SELF}))
            changes[function] = measure_self(test, function).change;
    }
    return changes;
}

/* Its callers' own time moved the other way, by at least half as much. */
static void find_inlined(const struct diff_significance *test, double *changes,
                         uint32_t *new_numbers)
{
    size_t count = test->recorded.function_count;
    CLEANUP(map_deinit) struct map edges = weigh_edges(test, DIFF_SELF);
    AUTO_FREE double *opposite_changes = heap_allocate(count, sizeof(*opposite_changes));
    AUTO_FREE double *noises = heap_allocate(count, sizeof(*noises));
    map_each (edge, &edges) {
        double change = changes[edge->first];
        if (change == 0 || edge->second == FUNCTION_ROOT)
            continue;
        double weight = (double)edge->value / (change > 0 ? test->reference.scale : 1);
        struct diff_measure caller = measure_self(test, (uint32_t)edge->second);
        opposite_changes[edge->first] +=
            fmin(fmax(change > 0 ? -caller.change : caller.change, 0), weight);
        noises[edge->first] += caller.noise * weight / fabs(change);
    }
    for (size_t function = 0; function < count; function++) {
        if (opposite_changes[function] >
            fmax(fabs(changes[function]) / 2, CALLER_NOISE * noises[function])) {
            new_numbers[function] = DIFF_IN_CALLER;
            changes[function] = 0;
        }
    }
}

/* Another of about its size has taken its place under the same caller. */
static void find_renamed(const struct diff_significance *test, double *changes,
                         uint32_t *new_numbers)
{
    size_t count = test->recorded.function_count;
    AUTO_FREE uint32_t *callers = diff_moves_shared_callers(test);
    for (size_t gone = 0; gone < count; gone++) {
        double nearest = log(RENAME_FACTOR);
        for (uint32_t other = 0; changes[gone] < 0 && other < count; other++) {
            if (changes[other] <= 0 || callers[other] != callers[gone])
                continue;
            double distance = fabs(log(changes[other] / -changes[gone]));
            if (distance < nearest) {
                nearest = distance;
                new_numbers[gone] = other;
            }
        }
        if (nearest < log(RENAME_FACTOR))
            changes[new_numbers[gone]] = 0;
    }
}

bool diff_moves_find(const struct diff_significance *test, uint32_t *new_numbers)
{
    AUTO_FREE double *changes = weigh_unshared(test);
    find_inlined(test, changes, new_numbers);
    find_renamed(test, changes, new_numbers);
    for (size_t function = 0; function < test->recorded.function_count; function++) {
        if (new_numbers[function] != function)
            return true;
    }
    return false;
}
