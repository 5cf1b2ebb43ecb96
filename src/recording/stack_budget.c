#include "recording/stack_budget.h"

#include "base/map.h"
#include "recording/layout.h"

/* Bytes in the report that needs the most. The limit is half of the 2 GB that are promised, since
 * `diff` holds two recordings. */
enum {
    USUAL_LIMIT = 1000 * 1000 * 1000,
    BYTES_PER_CALL = 44,
    BYTES_PER_GROUP = 128,
    /* The catalog indexes the other tables. This also keeps them within the reader's limit. */
    BYTES_PER_TABLE_COST = 3,
};

/* Percentages of the limit. */
enum {
    INLINING_PERCENT = 88,
    REPEATS_PERCENT = 90,
};

static const struct stage {
    unsigned until_percent;
    struct stack_allowance allowance;
} stages[] = {
    {60, {.new_nodes = SIZE_MAX, .kept_frames = 32, .adds_cut = true}},
    {76, {.new_nodes = 32, .kept_frames = 32, .adds_cut = true}},
    {88, {.new_nodes = 8, .kept_frames = 8, .adds_cut = true}},
    {97, {.kept_frames = 1, .adds_cut = true, .is_final = true}},
    /* From here on only groups are added, as known stacks appear in other threads. */
    {100, {.kept_frames = 1, .is_final = true}},
};

static bool fits(const struct stack_budget *budget, uint64_t calls, unsigned percent)
{
    uint64_t other_tables = budget->table_cost - MIN(budget->table_cost, budget->nodes * COST_NODE);
    uint64_t bytes = (budget->calls + calls) * BYTES_PER_CALL +
                     other_tables * BYTES_PER_TABLE_COST +
                     (uint64_t)budget->groups * BYTES_PER_GROUP;
    return bytes <= (budget->limit ?: USUAL_LIMIT) / 100 * percent;
}

void stack_budget_deinit(struct stack_budget *budget)
{
    array_deinit(&budget->frames);
    free(budget->refusals);
}

void stack_budget_add_frame(struct stack_budget *budget)
{
    array_push(&budget->frames, (struct frame_use){.locations = 1});
}

void stack_budget_add_node(struct stack_budget *budget, uint32_t frame)
{
    struct frame_use *use = &budget->frames.items[frame - 1];
    use->nodes++;
    budget->nodes++;
    budget->calls += use->locations;
}

/* The count is the martingale estimate: each change of the sketch adds the inverse of the chance
 * that a new key had of changing it. Its standard error is 1.3%. */
void stack_budget_add_sample(struct stack_budget *budget, const struct sample *sample)
{
    uint64_t hash = map_mix((uint64_t)sample->thread << 32 | sample->stack);
    hash = map_mix(hash ^ ((uint64_t)sample->waker.thread << 32 | sample->waker.stack));
    hash = map_mix(map_mix(hash ^ sample->kind) + 1);
    uint8_t *slot = &budget->ranks[hash >> (64 - STACK_BUDGET_SKETCH_BITS)];
    uint8_t rank = (uint8_t)(__builtin_ctzll(hash | 1ULL << 40) + 1);
    if (rank <= *slot)
        return;
    double slots = sizeof(budget->ranks);
    budget->groups += slots / (slots - budget->saturation);
    budget->saturation += 1 / (double)(1ULL << *slot) - 1 / (double)(1ULL << rank);
    *slot = rank;
}

uint32_t stack_budget_name_frame(struct stack_budget *budget, uint32_t frame, uint32_t locations)
{
    struct frame_use *use = &budget->frames.items[frame - 1];
    locations = MAX(locations, 1);
    /* The frames that the last stages add have one node, and still get their inlined calls. */
    if (locations > use->locations &&
        !fits(budget, (uint64_t)use->nodes * (locations - use->locations),
              use->nodes > 1 ? INLINING_PERCENT : 100))
        return use->locations;
    budget->calls -= (uint64_t)use->nodes * use->locations;
    budget->calls += (uint64_t)use->nodes * locations;
    use->locations = locations;
    return locations;
}

struct stack_allowance stack_budget_allowance(const struct stack_budget *budget, uint64_t calls)
{
    if (fits(budget, calls, stages->until_percent))
        return stages->allowance;
    for (const struct stage *stage = stages + 1; stage < stages + COUNT_OF(stages); stage++) {
        if (fits(budget, 0, stage->until_percent))
            return stage->allowance;
    }
    return (struct stack_allowance){.is_final = true};
}

bool stack_budget_admits_repeat(struct stack_budget *budget, uint64_t digest, uint64_t calls)
{
    if (!fits(budget, calls, REPEATS_PERCENT))
        return false;
    if (!budget->refusals)
        budget->refusals = heap_allocate(STACK_BUDGET_REFUSAL_SLOTS, sizeof(*budget->refusals));
    uint32_t *slot = &budget->refusals[digest % STACK_BUDGET_REFUSAL_SLOTS];
    bool is_repeat = *slot == digest >> 32;
    *slot = (uint32_t)(digest >> 32);
    return is_repeat;
}
