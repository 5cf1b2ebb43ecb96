#include "analysis/waits/waits.h"

#include "analysis/waits/wait_gc.h"
#include "analysis/waits/wait_idle.h"
#include "analysis/waits/wait_locks.h"
#include "analysis/waits/wait_owners.h"
#include "analysis/waits/wait_retries.h"
#include "analysis/waits/wait_stuck.h"

enum {
    /* No library is this deep, and the bound keeps the cost of a wait apart from its depth. */
    MAX_LIBRARY_CALLS = 256,
};

uint32_t *waits_number_tasks(const struct recording *recording)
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

/* For the other kinds, the kernel's evidence is better than the names on the stack. */
static bool can_be_refined(enum wait_kind kind)
{
    return kind == WAIT_OTHER || kind == WAIT_LOCK || kind == WAIT_CONDITION ||
           kind == WAIT_SLEEP || kind == WAIT_POLL;
}

/* A method that blocks in its runtime without having called a waiting API is either at a monitor
 * or stopped for the collector, and the JVM's collector has no methods on its stack. */
static const struct wait_rule *deciding_rule(struct wait_stacks *stacks,
                                             const struct wait_item *item)
{
    const struct sample_attributes *attributes = item->attributes;
    const struct wait_stack *stack = wait_stacks_read(stacks, item->key->stack);
    /* Threads that accept on one socket may queue for a lock inside that call. */
    bool queues_to_listen =
        stack->rule && stack->rule->flags & RULE_LISTENS && item->key->flags & WAIT_UNFINISHED;
    if (!can_be_refined(attributes->kind) ||
        (wait_is_for_named_lock(attributes) && !queues_to_listen))
        return NULL;
    /* On Linux a monitor is a futex, and an allocator may also block in mprotect or madvise. */
    bool is_other_call =
        attributes->kind == WAIT_OTHER && !recording_is_from_windows(stacks->profile->recording);
    if (stack->enters_stripped_runtime && !is_other_call && !(item->key->flags & WAIT_NO_MONITOR) &&
        attributes->kind != WAIT_LOCK && attributes->kind != WAIT_SLEEP &&
        (!stack->rule || stack->rule->flags & RULE_PRIMITIVE) &&
        (!attributes->waker.stack || item->has_owner ||
         wait_stacks_read(stacks, attributes->waker.stack)->is_managed))
        return &wait_rule_of_monitors;
    if (stack->rule && stack->rule->flags & RULE_KEEPS_LOCK && attributes->kind == WAIT_LOCK)
        return NULL;
    const struct function *functions = stacks->profile->catalog.functions.items;
    uint32_t waker = attributes->waker.stack;
    return wait_rule_for_hidden(&functions[stack->user], &functions[stack->library_call],
                                waker ? &functions[wait_stacks_read(stacks, waker)->user] : NULL)
               ?: stack->rule;
}

static void add_items(struct waits *waits, enum metric_id id)
{
    const struct sample_table *table = waits->profile->table;
    const struct metric *metric = &table->metrics[id];
    bool is_request = id == METRIC_DISK_REQUESTS;
    array_each (group, &metric->groups) {
        const struct group_stats *stats = &metric->stats.items[group - metric->groups.items];
        waits->items[waits->item_count++] = (struct wait_item){
            .key = group,
            .attributes = sample_table_attributes(table, group),
            .sum = {group->cost.weight, group->cost.samples,
                    is_request ? (double)group->cost.samples : stats->count, stats->longest,
                    stats->bytes},
            .is_polled = group->cost.weight && !(stats->count > 0),
            .is_request = is_request,
        };
    }
}

static void find_last_waits(struct waits *waits)
{
    waits->last_waits = heap_allocate(waits->profile->recording->threads.count, sizeof(void *));
    for (size_t index = 0; index < waits->metric->groups.count; index++) {
        const struct wait_item *item = &waits->items[index];
        const struct wait_item **last = &waits->last_waits[waits->tasks[item->key->thread]];
        /* Between two tries of a lock, a thread may also be waiting for a CPU. */
        bool is_between_tries =
            *last && (*last)->key->flags & WAIT_RETRIES && wait_is_for_cpu(item->attributes->kind);
        if ((item->key->flags & (WAIT_UNFINISHED | WAIT_IS_SUPERSEDED)) == WAIT_UNFINISHED &&
            item->sum.weight && !is_between_tries)
            *last = item;
    }
}

static enum handover handover_of(const struct wait_rule *rule)
{
    unsigned flags = rule ? rule->flags : 0;
    return flags & RULE_GRANTS           ? HANDOVER_GRANTED
           : flags & RULE_AWAITS_READERS ? HANDOVER_SHARED
                                         : HANDOVER_OPEN;
}

static void classify(struct waits *waits, struct wait_stacks *stacks, const struct gc_log *gc)
{
    AUTO_FREE bool *is_gc = wait_gc_find(waits, stacks, gc);
    CLEANUP(wait_locks_deinit) struct wait_locks locks = {.waits = waits};
    array_push(&waits->locks, (struct lock){0});
    for (struct wait_item *item = waits->items; item < waits->items + waits->item_count; item++) {
        const struct waker *waker = &item->attributes->waker;
        const struct wait_rule *rule = item->is_request ? NULL : deciding_rule(stacks, item);
        item->kind = rule && rule->kind ? rule->kind : item->attributes->kind;
        if (is_gc && is_gc[item - waits->items])
            item->kind = WAIT_GC;
        item->place.function = wait_stacks_site(stacks, item->key->stack, item->key->end);
        item->place.line = wait_stacks_line(stacks, item->key->stack);
        item->waker.line = wait_stacks_line(stacks, waker->stack);
        item->waker.function = wait_stacks_site(stacks, waker->stack, waker->end);
        item->handover = handover_of(rule);
        if (item->kind == WAIT_LOCK && !item->is_request)
            item->lock = wait_locks_number(&locks, item, rule);
    }
    wait_locks_finish(&locks);
    wait_idle_mark(waits, stacks);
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

struct placing {
    sample_groups stacks;
    ARRAY(struct wait_place *) places; /* one for each of the stacks */
};

static void add_stack(struct placing *placing, struct wait_place *place, uint32_t stack,
                      enum stack_end end)
{
    if (!stack)
        return;
    array_push(&placing->stacks,
               (struct sample_group){.cost.samples = 1, .stack = stack, .end = (uint8_t)end});
    array_push(&placing->places, place);
}

static struct error *build_tree(struct waits *waits, const struct filter *filter)
{
    struct placing placing = {0};
    for (struct wait_item *item = waits->items; item < waits->items + waits->item_count; item++) {
        const struct waker *waker = &item->attributes->waker;
        if (item->passes)
            add_stack(&placing, &item->place, item->key->stack, item->key->end);
        if (item->passes || item->lock)
            add_stack(&placing, &item->waker, waker->stack, waker->end);
    }
    const struct profile *profile = waits->profile;
    struct error *error = call_tree_init(&waits->tree, profile->recording, &profile->catalog,
                                         &placing.stacks, filter);
    for (size_t index = 0; !error && index < placing.places.count; index++)
        place_in_tree(&waits->tree, placing.places.items[index],
                      waits->tree.leaves.items[index].call);
    array_deinit(&placing.stacks);
    array_deinit(&placing.places);
    return error;
}

static void add_up(struct waits *waits, const struct wait_item *item)
{
    array_push(item->is_request ? &waits->requests : &waits->passed, item);
    if (item->is_request)
        return;
    wait_sum_add(&waits->total, &item->sum);
    waits->by_kind[item->kind] += item->sum.weight;
    if (item->idle) {
        wait_sum_add(&waits->idle, &item->sum);
        waits->idle_by_kind[item->kind] += item->sum.weight;
    }
}

struct error *waits_init(struct waits *waits, const struct profile *profile, enum metric_id id,
                         const struct filter *filter, const struct wait_spans *spans,
                         const struct gc_log *gc)
{
    const struct metric *metrics = profile->table->metrics;
    size_t count = metrics[id].groups.count + metrics[METRIC_DISK_REQUESTS].groups.count;
    *waits = (struct waits){
        .profile = profile,
        .filter = filter,
        .spans = spans,
        .metric = &metrics[id],
        .items = heap_allocate(count + 1, sizeof(*waits->items)),
        .tasks = waits_number_tasks(profile->recording),
    };
    add_items(waits, id);
    add_items(waits, METRIC_DISK_REQUESTS);
    find_last_waits(waits);
    wait_owners_complete(waits);
    CLEANUP(wait_stacks_deinit) struct wait_stacks stacks;
    wait_stacks_init(&stacks, profile);
    timeline_init(&waits->timeline, spans, profile->table, waits->tasks);
    classify(waits, &stacks, gc);
    wait_retries_join(waits);
    wait_releases_init(waits);
    wait_stuck_mark(waits, &stacks);
    for (size_t index = 0; index < count; index++) {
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
    free(waits->last_waits);
    array_deinit(&waits->passed);
    array_deinit(&waits->requests);
    array_deinit(&waits->locks);
    call_tree_deinit(&waits->tree);
    wait_releases_deinit(&waits->releases);
    timeline_deinit(&waits->timeline);
    arena_deinit(&waits->storage);
}

sample_groups waits_groups(const struct waits *waits, bool with_idle)
{
    sample_groups groups = {0};
    array_each (item, &waits->passed) {
        if (with_idle || !(*item)->idle)
            array_push(&groups, wait_item_group(*item));
    }
    return groups;
}
