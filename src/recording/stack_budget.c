#include "recording/stack_budget.h"

#include "base/map.h"
#include "model/run.h"
#include "recording/layout.h"

/* Bytes in the report that needs the most. The limit is half of the 2 GB that are promised, since
 * `diff` holds two recordings. */
enum {
    USUAL_LIMIT = 1000 * 1000 * 1000,
    BYTES_PER_CALL = 44,
    BYTES_PER_GROUP = 192,
    BYTES_PER_GROUP_OF_WAITS = 384,
    /* The catalog indexes the other tables. This also keeps them within the reader's limit. */
    BYTES_PER_TABLE_COST = 3,
};

/* Percentages of the limit. */
enum {
    INLINING_PERCENT = 88,
    REPEATS_PERCENT = 90,
    /* The final stage's leaves have this much, however much the groups take. */
    LEAVES_PERCENT = 9,
    KNOWN_PERCENT = 100,
};

static const struct stage {
    unsigned until_percent;
    struct stack_allowance allowance;
} stages[] = {
    {60, {.new_nodes = SIZE_MAX, .kept_frames = 32, .adds_cut = true}},
    {76, {.new_nodes = 32, .kept_frames = 32, .adds_cut = true}},
    {88, {.new_nodes = 8, .kept_frames = 8, .adds_cut = true}},
};

static uint64_t share(const struct stack_budget *budget, unsigned percent)
{
    return (budget->limit ?: USUAL_LIMIT) / 100 * percent;
}

/* With that many more calls. */
static uint64_t table_bytes(const struct stack_budget *budget, uint64_t calls)
{
    uint64_t others = budget->table_cost - MIN(budget->table_cost, budget->nodes * COST_NODE);
    return (budget->calls + calls) * BYTES_PER_CALL + others * BYTES_PER_TABLE_COST;
}

static bool fits(const struct stack_budget *budget, uint64_t calls, unsigned percent)
{
    return table_bytes(budget, calls) + (uint64_t)budget->group_bytes <= share(budget, percent);
}

void stack_budget_deinit(struct stack_budget *budget)
{
    array_deinit(&budget->frames);
    free(budget->refusals);
}

/* As sample_table.c does. */
void stack_budget_set_analysis(struct stack_budget *budget, const char *analysis)
{
    budget->merges_threads = analysis && strcmp(analysis, analysis_names[ANALYSIS_HOTSPOTS]) == 0;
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
    bool is_wait = sample_kind_has_wait(sample->kind);
    uint64_t thread = sample->kind == SAMPLE_CPU && budget->merges_threads ? 0 : sample->thread;
    uint64_t hash = map_mix(thread << 32 | sample->stack);
    hash = map_mix(hash ^ ((uint64_t)sample->waker.thread << 32 | sample->waker.stack));
    hash = map_mix(map_mix(hash ^ sample->kind) + 1);
    uint8_t *slot = &budget->ranks[hash >> (64 - STACK_BUDGET_SKETCH_BITS)];
    uint8_t rank = (uint8_t)(__builtin_ctzll(hash | 1ULL << 40) + 1);
    if (rank <= *slot)
        return;
    double slots = sizeof(budget->ranks);
    budget->group_bytes += (is_wait ? BYTES_PER_GROUP_OF_WAITS : BYTES_PER_GROUP) * slots /
                           (slots - budget->saturation);
    budget->saturation += 1 / (double)(1ULL << *slot) - 1 / (double)(1ULL << rank);
    *slot = rank;
}

uint32_t stack_budget_name_frame(struct stack_budget *budget, uint32_t frame, uint32_t locations)
{
    struct frame_use *use = &budget->frames.items[frame - 1];
    locations = MAX(locations, 1);
    uint64_t more = (uint64_t)use->nodes * (locations - MIN(locations, use->locations));
    /* The final stage's leaves have one node each, and still get their inlined calls. */
    bool has_room = use->nodes > 1 ? fits(budget, more, INLINING_PERCENT)
                                   : table_bytes(budget, more) <= share(budget, 100);
    if (more && !has_room)
        return use->locations;
    budget->calls -= (uint64_t)use->nodes * use->locations;
    budget->calls += (uint64_t)use->nodes * locations;
    use->locations = locations;
    return locations;
}

struct stack_allowance stack_budget_allowance(struct stack_budget *budget, uint64_t calls)
{
    if (fits(budget, calls, stages->until_percent))
        return stages->allowance;
    for (const struct stage *stage = stages + 1; stage < stages + COUNT_OF(stages); stage++) {
        if (fits(budget, 0, stage->until_percent))
            return stage->allowance;
    }
    uint64_t tables = table_bytes(budget, 0);
    budget->final_end = budget->final_end ?: tables + share(budget, LEAVES_PERCENT);
    return (struct stack_allowance){.kept_frames = 1,
                                    .adds_cut = tables < budget->final_end,
                                    .is_final = true,
                                    .cuts_known = !fits(budget, 0, KNOWN_PERCENT)};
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
