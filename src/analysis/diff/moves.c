#include "analysis/diff/moves.h"

#include <math.h>

/* A function and its successor differ in size by less than this factor. */
#define RENAME_FACTOR 1.5

/* The caller is picked beforehand, so half of the usual noise is evidence enough. */
#define CALLER_NOISE 0.5

/* The weights of (function, host), for the functions that only one recording has. */
static struct map weigh_edges(const struct diff_judge *judge, enum diff_scope scope)
{
    const struct diff_tree *tree = judge->recorded.tree;
    AUTO_FREE uint32_t *hosts = heap_allocate(tree->calls.count, sizeof(*hosts));
    AUTO_FREE uint64_t *weights = heap_allocate(tree->calls.count, sizeof(*weights));
    for (size_t number = 1; number < tree->calls.count; number++) {
        const struct diff_call *call = &tree->calls.items[number];
        bool is_shared = diff_totals_is_shared(&judge->recorded, call->function);
        hosts[number] = is_shared ? call->function : hosts[call->parent];
    }
    array_each (leaf, &tree->leaves)
        weights[leaf->call] += leaf->cost[DIFF_BEFORE].weight + leaf->cost[DIFF_AFTER].weight;
    struct map edges = {0};
    for (size_t number = tree->calls.count - 1; number > 0; number--) {
        const struct diff_call *call = &tree->calls.items[number];
        uint64_t weight = map_get(&edges, call->function, hosts[number]) + weights[number];
        if (weight && hosts[number] != call->function)
            map_put(&edges, call->function, hosts[number], weight);
        if (scope == DIFF_TOTAL)
            weights[call->parent] += weights[number];
    }
    return edges;
}

uint32_t *diff_moves_hosts(const struct diff_judge *judge)
{
    CLEANUP(map_deinit) struct map edges = weigh_edges(judge, DIFF_TOTAL);
    uint32_t *hosts = heap_allocate(judge->recorded.function_count, sizeof(*hosts));
    map_each (edge, &edges) {
        uint64_t best = map_get(&edges, edge->first, hosts[edge->first]);
        if (edge->value > best || (edge->value == best && edge->second < hosts[edge->first]))
            hosts[edge->first] = (uint32_t)edge->second;
    }
    return hosts;
}

static struct diff_measure measure_self(const struct diff_judge *judge, uint32_t function)
{
    return diff_judge_measure(judge, &judge->passing, (struct diff_subject){function, DIFF_SELF});
}

/* For each function that came or went beyond the noise, the change in its own time; else 0. */
static double *weigh_strays(const struct diff_judge *judge)
{
    double *changes = heap_allocate(judge->recorded.function_count, sizeof(*changes));
    for (uint32_t function = FUNCTION_LABEL_COUNT; function < judge->recorded.function_count;
         function++) {
        if (!diff_totals_is_shared(&judge->recorded, function) &&
            diff_judge_direction(judge, &judge->passing,
                                 (struct diff_subject){function, DIFF_SELF}))
            changes[function] = measure_self(judge, function).change;
    }
    return changes;
}

/* Its callers' own time moved the other way, by at least half as much. */
static void find_inlined(const struct diff_judge *judge, double *changes, uint32_t *new_numbers)
{
    size_t count = judge->recorded.function_count;
    CLEANUP(map_deinit) struct map edges = weigh_edges(judge, DIFF_SELF);
    AUTO_FREE double *answers = heap_allocate(count, sizeof(*answers));
    AUTO_FREE double *noises = heap_allocate(count, sizeof(*noises));
    map_each (edge, &edges) {
        double change = changes[edge->first];
        if (change == 0 || edge->second == FUNCTION_ROOT)
            continue;
        double weight = (double)edge->value / (change > 0 ? judge->yardstick.scale : 1);
        struct diff_measure host = measure_self(judge, (uint32_t)edge->second);
        answers[edge->first] += fmin(fmax(change > 0 ? -host.change : host.change, 0), weight);
        noises[edge->first] += host.noise * weight / fabs(change);
    }
    for (size_t function = 0; function < count; function++) {
        if (answers[function] >
            fmax(fabs(changes[function]) / 2, CALLER_NOISE * noises[function])) {
            new_numbers[function] = DIFF_IN_CALLER;
            changes[function] = 0;
        }
    }
}

/* Another of about its size has taken its place under the same caller. */
static void find_renamed(const struct diff_judge *judge, double *changes, uint32_t *new_numbers)
{
    size_t count = judge->recorded.function_count;
    AUTO_FREE uint32_t *hosts = diff_moves_hosts(judge);
    for (size_t gone = 0; gone < count; gone++) {
        double nearest = log(RENAME_FACTOR);
        for (uint32_t other = 0; changes[gone] < 0 && other < count; other++) {
            if (changes[other] <= 0 || hosts[other] != hosts[gone])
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

bool diff_moves_find(const struct diff_judge *judge, uint32_t *new_numbers)
{
    AUTO_FREE double *changes = weigh_strays(judge);
    find_inlined(judge, changes, new_numbers);
    find_renamed(judge, changes, new_numbers);
    for (size_t function = 0; function < judge->recorded.function_count; function++) {
        if (new_numbers[function] != function)
            return true;
    }
    return false;
}
