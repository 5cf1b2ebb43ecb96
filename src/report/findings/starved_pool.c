/* Thread pools whose threads are all blocked inside their tasks, so that none is free for more. */
#include <ctype.h>

#include "analysis/waits/wait_io.h"
#include "base/intern.h"
#include "os/os.h"
#include "report/findings/blocking.h"
#include "report/number.h"

/* Shorter waits are the ordinary steps of a task. */
#define MIN_MEAN_WAIT (10 * MILLISECOND)
#define MIN_MEAN_WAIT_IN_DOUBT (100 * MILLISECOND)

enum {
    /* A pool is starved if its threads are blocked in tasks for this much of their time. */
    MIN_BLOCKED_PERCENT = 80,
    MIN_THREADS = 2,
    /* Fewer may be long-lived loops, or in a snapshot be blocked at once by chance. */
    MIN_THREADS_IN_DOUBT = 4,
};

struct pool {
    size_t threads;
    uint64_t time;    /* of its threads, apart from waiting for a CPU */
    uint64_t blocked; /* the part of that in `waits` */
    wait_list waits;
};

struct member {
    const struct wait_item *longest; /* of its waits that have a root */
    uint32_t pool;
};

finder find_starved_pools;
finder find_filled_pools;

/* In a snapshot, each thread counts once. */
static uint64_t weight_of(const struct findings *findings, const struct wait_item *item)
{
    return blocking_is_snapshot(findings) ? 1 : item->sum.weight;
}

/* Whether the wait is known to keep a worker from its next task. */
typedef bool occupation(struct findings *findings, const struct wait_item *item);

/* Without this evidence, a known pool's task may be a loop that has the thread for good. */
static bool is_at_work(const struct wait_stack *stack, const struct wait_item *item)
{
    return stack->handler || stack->roles.in_task || item->key->flags & WAIT_PEER_WAITS ||
           (item->kind == WAIT_CONDITION && wait_stack_awaits(stack));
}

static bool awaits_in_task(struct findings *findings, const struct wait_item *item)
{
    const struct wait_stack *stack = wait_stacks_read(&findings->stacks, item->key->stack);
    if (*blocking_is_explained(findings, item) || stack->roles.serves_connection || !stack->user ||
        item->lock || wait_io_includes(item->kind) || wait_is_for_cpu(item->kind) ||
        item->kind == WAIT_GC || item->key->flags & WAIT_IS_RUNNING)
        return false;
    return is_at_work(stack, item) || stack->roles.in_known_pool;
}

/* Locks and I/O also block threads that are in no pool, so they count only in a known one. */
static bool has_other_cause(struct findings *findings, const struct wait_item *item)
{
    const struct wait_stack *stack = wait_stacks_read(&findings->stacks, item->key->stack);
    return (item->lock || wait_io_includes(item->kind)) && !item->is_lasting &&
           stack->roles.in_known_pool && stack->handler;
}

/* The threads of a pool start in one function, and their names differ only in a final number. Each
 * may be a process, if it runs a script or has clients waiting. */
static uint32_t number_pool(struct findings *findings, struct intern_table *pools,
                            const struct wait_item *item)
{
    const struct thread *thread =
        waits_thread(findings->waits, findings->waits->tasks[item->key->thread]);
    const struct wait_stack *stack = wait_stacks_read(&findings->stacks, item->key->stack);
    bool is_process = thread->pid == thread->tid;
    size_t stem = strlen(thread->name);
    while (stem && isdigit((unsigned char)thread->name[stem - 1]))
        stem--;
    bool is_prefork = is_process && (stack->is_managed || item->key->flags & WAIT_PEER_WAITS);
    AUTO_FREE char *key = heap_format("%u %u %d %.*s", is_prefork ? 0 : (unsigned)thread->pid,
                                      (unsigned)stack->root, is_process, (int)stem, thread->name);
    return intern_string(pools, key);
}

static bool by_site(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->place.function, item->kind};
    return true;
}

static bool is_starved(struct findings *findings, const struct pool *pool,
                       const struct wait_group *site)
{
    const struct wait_item *item = site->heaviest;
    bool is_sure = is_at_work(wait_stacks_read(&findings->stacks, item->key->stack), item);
    if (pool->threads < (is_sure ? MIN_THREADS : MIN_THREADS_IN_DOUBT) ||
        (double)pool->blocked * 100 < (double)pool->time * MIN_BLOCKED_PERCENT)
        return false;
    if (blocking_is_snapshot(findings))
        return item->is_lasting || (is_sure && pool->threads >= MIN_THREADS_IN_DOUBT &&
                                    pool->blocked == pool->time && item->kind == WAIT_CONDITION);
    return (double)site->sum.weight >=
           site->sum.count * (double)(is_sure ? MIN_MEAN_WAIT : MIN_MEAN_WAIT_IN_DOUBT);
}

static void report(struct findings *findings, const struct pool *pool, bool awaiting_requests,
                   uint64_t max_time)
{
    CLEANUP(wait_groups_deinit)
    struct wait_groups sites = wait_groups_of(pool->waits.items, pool->waits.count, by_site);
    if (!sites.rows.count || !is_starved(findings, pool, sites.rows.items))
        return;
    const struct wait_group *site = sites.rows.items;
    const struct wait_item *item = site->heaviest;
    if (blocking_request_awaits(findings, item) != awaiting_requests)
        return;
    uint64_t time = 0;
    array_each (wait, &pool->waits) {
        time += (*wait)->sum.weight;
        *blocking_is_explained(findings, *wait) = true;
    }
    time = blocking_ranked_time(findings, item, MIN(time, max_time));
    if (!wait_stacks_read(&findings->stacks, item->key->stack)->handler)
        blocking_note_executor(findings, item, time);
    struct finding *finding = findings_add(findings, FINDING_STARVED_POOL, time,
                                           blocking_evidence(findings, "waits", item));
    buffer_format(&finding->text, "%s of %s are blocked ",
                  number_count(blocking_threads_in(findings->waits, site)).text,
                  blocking_count_threads(findings, pool->threads));
    blocking_append_state(findings, finding, item);
    buffer_append_text(&finding->text, ", so their pool has none for other work.");
    if (!blocking_is_snapshot(findings))
        buffer_format(&finding->text, " That is %s of their time (%s).",
                      number_share(site->sum.weight, pool->time).text,
                      number_seconds(site->sum.weight).text);
    else if (item->is_lasting)
        buffer_format(&finding->text, " That has cost %s.", number_seconds(time).text);
}

static void search(struct findings *findings, occupation *occupies, uint64_t max_time)
{
    const struct waits *waits = findings->waits;
    size_t count = waits->profile->recording->threads.count;
    AUTO_FREE struct member *members = heap_allocate(count, sizeof(*members));
    array_each (item, &waits->passed) {
        struct member *member = &members[waits->tasks[(*item)->key->thread]];
        if (wait_stacks_read(&findings->stacks, (*item)->key->stack)->root &&
            (*item)->key->end == STACK_WHOLE &&
            (!member->longest || (*item)->sum.weight > member->longest->sum.weight))
            member->longest = *item;
    }
    CLEANUP(intern_deinit) struct intern_table keys = {0};
    AUTO_FREE struct pool *pools = heap_allocate(count + 1, sizeof(*pools));
    for (size_t task = 0; task < count; task++) {
        if (members[task].longest)
            members[task].pool = number_pool(findings, &keys, members[task].longest);
        pools[members[task].pool].threads++;
    }
    array_each (entry, &waits->passed) {
        const struct wait_item *item = *entry;
        struct pool *pool = &pools[members[waits->tasks[item->key->thread]].pool];
        pool->time += wait_is_for_cpu(item->kind) && !blocking_is_snapshot(findings)
                          ? 0
                          : weight_of(findings, item);
        if (item->idle || !occupies(findings, item))
            continue;
        pool->blocked += weight_of(findings, item);
        array_push(&pool->waits, item);
    }
    array_each (group, &waits->profile->selection.groups)
        pools[members[waits->tasks[group->thread]].pool].time +=
            blocking_is_snapshot(findings) ? 0 : group->cost.weight;
    /* Executors come before the requests that may be waiting for them. */
    for (size_t number = 1; number <= count; number++)
        report(findings, &pools[number], false, max_time);
    for (size_t number = 0; number <= count; number++) {
        if (number)
            report(findings, &pools[number], true, max_time);
        array_deinit(&pools[number].waits);
    }
}

void find_starved_pools(struct findings *findings)
{
    if (findings->waits)
        search(findings, awaits_in_task, UINT64_MAX);
}

/* A pool that a lock or slow I/O fills is a symptom, which ranks no higher than its cause. */
void find_filled_pools(struct findings *findings)
{
    uint64_t cause = 0;
    array_each (finding, &findings->all) {
        if (finding->kind == FINDING_LOCK || finding->kind == FINDING_IO)
            cause = MAX(cause, finding->time);
    }
    if (cause && !blocking_is_snapshot(findings))
        search(findings, has_other_cause, cause);
}
