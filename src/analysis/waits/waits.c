#include "analysis/waits/waits.h"

#include "analysis/waits/wait_idle.h"
#include "analysis/waits/wait_locks.h"
#include "analysis/waits/wait_retries.h"

enum {
    /* No library is this deep, and the bound keeps the cost of a wait apart from its depth. */
    MAX_LIBRARY_CALLS = 256,
};

static uint32_t *number_tasks(const struct recording *recording)
{
    CLEANUP(map_deinit) struct map known = {0};
    uint32_t *tasks = heap_allocate(recording->threads.count, sizeof(*tasks));
    for (size_t number = recording->threads.count - 1; number > 0; number--) {
        const struct thread *thread = &recording->threads.items[number];
        if (!map_get(&known, thread->pid, thread->tid))
            map_put(&known, thread->pid, thread->tid, number);
        tasks[number] = (uint32_t)map_get(&known, thread->pid, thread->tid);
    }
    return tasks;
}

/* Of the others the kernel knows more than any name can say. */
static bool is_open_to_doubt(enum wait_kind kind)
{
    return kind == WAIT_OTHER || kind == WAIT_LOCK || kind == WAIT_CONDITION ||
           kind == WAIT_SLEEP || kind == WAIT_POLL;
}

/* A method that blocks in its runtime without having called a waiting API is either at a monitor
 * or stopped for the collector, and the JVM's collector has no methods on its stack. */
static const struct wait_rule *deciding_rule(struct wait_stacks *stacks, const struct wait_key *key)
{
    const struct wait_stack *stack = wait_stacks_read(stacks, key->stack);
    if (!is_open_to_doubt(key->kind))
        return NULL;
    if (stack->enters_stripped_runtime && key->kind != WAIT_LOCK && key->kind != WAIT_SLEEP &&
        (!stack->rule || stack->rule->flags & RULE_PRIMITIVE) &&
        (!key->waker.stack || wait_stacks_read(stacks, key->waker.stack)->is_managed))
        return &wait_rule_of_monitors;
    if (stack->rule && stack->rule->flags & RULE_KEEPS_LOCK && key->kind == WAIT_LOCK)
        return NULL;
    return stack->rule;
}

static void judge(struct waits *waits)
{
    CLEANUP(wait_stacks_deinit) struct wait_stacks stacks;
    CLEANUP(wait_locks_deinit) struct wait_locks locks = {.waits = waits};
    wait_stacks_init(&stacks, waits->profile);
    array_push(&waits->locks, (struct lock){0});
    for (size_t index = 0; index < waits->tally->entries.count; index++) {
        const struct wait_entry *entry = &waits->tally->entries.items[index];
        const struct wait_key *key = &entry->key;
        const struct wait_rule *rule = key->is_request ? NULL : deciding_rule(&stacks, key);
        struct wait_item *item = &waits->items[index];
        *item = (struct wait_item){
            .key = key,
            .sum = entry->sum,
            .kind = rule && rule->kind ? rule->kind : key->kind,
            .place.function = wait_stacks_site(&stacks, key->stack, key->end),
            .waker.function = wait_stacks_site(&stacks, key->waker.stack, key->waker.end),
        };
        if (item->kind == WAIT_LOCK && !key->is_request)
            item->lock = wait_locks_number(&locks, item, rule);
    }
    wait_locks_finish(&locks);
    wait_idle_mark(waits, &stacks);
}

static void place_in_tree(const struct call_tree *tree, struct wait_place *place, uint32_t leaf)
{
    place->leaf = place->call = leaf;
    for (uint32_t call = leaf, steps = 0; call && steps < MAX_LIBRARY_CALLS; steps++) {
        if (tree->calls.items[call].function == place->function) {
            place->call = call;
            return;
        }
        call = tree->calls.items[call].parent;
    }
}

/* The tree only hands an entry's thread on to its leaf, so here that names the item instead. */
static struct error *build_tree(struct waits *waits, const struct filter *filter)
{
    AUTO_ARRAY tally_entries stacks = {0};
    for (uint32_t index = 0; index < waits->tally->entries.count; index++) {
        const struct wait_key *key = waits->items[index].key;
        struct cost cost = {.samples = 1};
        if (waits->items[index].passes && key->stack)
            array_push(&stacks, (struct tally_entry){cost, 2 * index, key->stack, key->end});
        if ((waits->items[index].passes || waits->items[index].lock) && key->waker.stack)
            array_push(&stacks,
                       (struct tally_entry){cost, 2 * index + 1, key->waker.stack, key->waker.end});
    }
    const struct profile *profile = waits->profile;
    TRY(call_tree_init(&waits->tree, profile->recording, &profile->catalog, &stacks, filter));
    array_each (leaf, &waits->tree.leaves) {
        struct wait_item *item = &waits->items[leaf->thread / 2];
        place_in_tree(&waits->tree, leaf->thread % 2 ? &item->waker : &item->place, leaf->call);
    }
    return NULL;
}

static void add_up(struct waits *waits, const struct wait_item *item)
{
    array_push(item->key->is_request ? &waits->requests : &waits->passed, item);
    if (item->key->is_request)
        return;
    wait_sum_add(&waits->total, &item->sum);
    waits->by_kind[item->kind] += item->sum.weight;
    if (item->idle) {
        wait_sum_add(&waits->idle, &item->sum);
        waits->idle_by_kind[item->kind] += item->sum.weight;
    }
}

struct error *waits_init(struct waits *waits, const struct profile *profile,
                         const struct filter *filter)
{
    const struct wait_tally *tally = &profile->tally->waits;
    *waits = (struct waits){
        .profile = profile,
        .filter = filter,
        .tally = tally,
        .items = heap_allocate(tally->entries.count + 1, sizeof(*waits->items)),
        .tasks = number_tasks(profile->recording),
    };
    judge(waits);
    timeline_init(&waits->timeline, tally, waits->tasks, profile->recording->threads.count);
    wait_retries_join(waits);
    for (size_t index = 0; index < tally->entries.count; index++) {
        struct wait_item *item = &waits->items[index];
        item->passes = item->sum.samples &&
                       selection_keeps(&profile->selection, item->key->thread, item->key->stack);
        if (item->passes)
            add_up(waits, item);
    }
    return build_tree(waits, filter);
}

void waits_deinit(struct waits *waits)
{
    free(waits->items);
    free(waits->tasks);
    array_deinit(&waits->passed);
    array_deinit(&waits->requests);
    array_deinit(&waits->locks);
    call_tree_deinit(&waits->tree);
    timeline_deinit(&waits->timeline);
    arena_deinit(&waits->storage);
}

tally_entries waits_entries(const struct waits *waits, bool with_idle)
{
    tally_entries entries = {0};
    array_each (item, &waits->passed) {
        if (with_idle || !(*item)->idle)
            array_push(&entries, tally_entry_of_wait((*item)->key, &(*item)->sum));
    }
    return entries;
}
