#include "analysis/diff/totals.h"

/* `sign` is 1, or UINT64_MAX to subtract. */
static void add_series(struct diff_totals *totals, struct diff_subject subject,
                       const struct diff_series *amount, uint64_t sign)
{
    struct diff_series **place = &totals->series[subject.function * DIFF_SCOPES + subject.scope];
    if (!*place)
        *place = arena_allocate(&totals->storage, sizeof(**place));
    struct diff_series *series = *place;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        series->cost[side].samples += sign * amount->cost[side].samples;
        series->cost[side].weight += sign * amount->cost[side].weight;
        series->steady[side] += sign * amount->steady[side];
        series->machine_noise[side] += sign * amount->machine_noise[side];
        for (size_t batch = 0; amount->cost[side].weight && batch < DIFF_MAX_BATCHES; batch++)
            series->batches[side][batch] += sign * amount->batches[side][batch];
    }
}

static void add_leaf(struct diff_totals *totals, const struct diff_leaf *leaf, uint64_t sign)
{
    const struct diff_tree *tree = totals->tree;
    struct diff_series amount = {0};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        amount.cost[side] = leaf->cost[side];
        amount.steady[side] = leaf->is_steady ? leaf->cost[side].weight : 0;
        amount.machine_noise[side] = leaf->is_machine_noise ? leaf->cost[side].weight : 0;
    }
    for (uint32_t number = leaf->first_piece; number; number = tree->pieces.items[number].next) {
        const struct diff_piece *piece = &tree->pieces.items[number];
        amount.batches[piece->side][piece->batch] += piece->cost.weight;
    }
    add_series(totals, (struct diff_subject){tree->calls.items[leaf->call].function, DIFF_SELF},
               &amount, sign);
    add_series(totals, (struct diff_subject){FUNCTION_ROOT, DIFF_TOTAL}, &amount, sign);
    totals->visit++;
    for (uint32_t call = leaf->call; call; call = tree->calls.items[call].parent) {
        uint32_t function = tree->calls.items[call].function;
        if (totals->last_visit[function] != totals->visit)
            add_series(totals, (struct diff_subject){function, DIFF_TOTAL}, &amount, sign);
        totals->last_visit[function] = totals->visit;
    }
}

void diff_totals_init(struct diff_totals *totals, struct diff_tree *tree, size_t function_count,
                      enum diff_leaves leaves)
{
    *totals = (struct diff_totals){
        .tree = tree,
        .function_count = function_count,
        .series = heap_allocate(function_count * DIFF_SCOPES, sizeof(struct diff_series *)),
        .last_visit = heap_allocate(function_count, sizeof(*totals->last_visit)),
    };
    array_each (leaf, &tree->leaves) {
        if (leaves == DIFF_RECORDED || (leaves == DIFF_PASSING ? leaf->passes : leaf->is_steady))
            add_leaf(totals, leaf, 1);
    }
}

void diff_totals_deinit(struct diff_totals *totals)
{
    free(totals->series);
    free(totals->last_visit);
    arena_deinit(&totals->storage);
    *totals = (struct diff_totals){0};
}

void diff_totals_remove(struct diff_totals *totals, const struct diff_leaf *leaf)
{
    add_leaf(totals, leaf, UINT64_MAX);
}

bool *diff_totals_calls_of(const struct diff_totals *totals, struct diff_subject subject)
{
    const struct diff_tree *tree = totals->tree;
    bool *calls = heap_allocate(tree->calls.count, sizeof(*calls));
    for (size_t number = 0; number < tree->calls.count; number++) {
        const struct diff_call *call = &tree->calls.items[number];
        calls[number] = call->function == subject.function ||
                        (subject.scope == DIFF_TOTAL && calls[call->parent]);
    }
    return calls;
}

const struct diff_series *diff_totals_series(const struct diff_totals *totals,
                                             struct diff_subject subject)
{
    static const struct diff_series empty;
    return totals->series[subject.function * DIFF_SCOPES + subject.scope] ?: &empty;
}
