/* Threads that have work in hand and do not move, with those that wait for their locks. */
#include "analysis/waits/deadlocks.h"
#include "report/findings/blocking.h"
#include "report/number.h"

finder find_stuck_holders;
finder find_stuck_work;

/* The last of the stuck owners that the wait leads to, or NULL. `roots` keeps that by an owner's
 * task, so that a long line of owners is followed once. */
static const struct wait_item *stuck_owner_of(const struct waits *waits,
                                              const struct wait_item *item,
                                              const struct wait_item **roots)
{
    const struct wait_item *root = NULL;
    AUTO_ARRAY ARRAY(uint32_t) path = {0};
    while ((item = deadlocks_wait_of_owner(waits, item)) && item->stuck) {
        uint32_t task = waits->tasks[item->key->thread];
        root = roots[task] ?: item;
        if (roots[task])
            break;
        roots[task] = item;
        array_push(&path, task);
    }
    array_each (task, &path)
        roots[*task] = root;
    return root;
}

/* Such as "3 threads in convert have waited 9.000 s". */
static void append_waiters(struct findings *findings, struct finding *finding,
                           const struct wait_group *waiters)
{
    uint32_t site = waiters->heaviest->place.function;
    bool has_others = false;
    for (size_t index = 0; index < waiters->count; index++)
        has_others |= waiters->members[index]->place.function != site;
    buffer_format(&finding->text, "%s in %s%s %s waited %s",
                  blocking_count_threads(findings, waiters->count),
                  findings_name(findings, finding, site), has_others ? " and elsewhere" : "",
                  waiters->count == 1 ? "has" : "have", number_seconds(waiters->sum.weight).text);
}

static void report_holder(struct findings *findings, const struct wait_item *holder,
                          const wait_list *waiters)
{
    const struct wait_item *first = NULL;
    uint64_t time = 0;
    array_each (waiter, waiters) {
        time += (*waiter)->sum.weight;
        *blocking_is_explained(findings, *waiter) = true;
        if (!first && deadlocks_wait_of_owner(findings->waits, *waiter) == holder)
            first = *waiter;
    }
    first = first ?: waiters->items[0];
    *blocking_is_explained(findings, holder) = true;
    struct finding *finding =
        findings_add(findings, FINDING_STUCK, time + (holder->passes ? holder->sum.weight : 0),
                     blocking_evidence(findings, "locks", holder));
    struct buffer *text = &finding->text;
    buffer_format(text, "The holder of %s, %s, is stuck ", blocking_lock_name(findings, first),
                  blocking_thread_name(findings, holder->key->thread));
    blocking_append_state(findings, finding, holder);
    buffer_append_text(text, ". ");
    append_waiters(findings, finding,
                   &(struct wait_group){.sum.weight = time,
                                        .heaviest = first,
                                        .members = waiters->items,
                                        .count = waiters->count});
    buffer_append_text(text, " behind it.");
}

static bool by_abandoned_lock(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = item->lock;
    return item->lock && item->key->flags & WAIT_OWNER_EXITED;
}

static void report_abandoned_locks(struct findings *findings, const wait_list *open)
{
    CLEANUP(wait_groups_deinit)
    struct wait_groups locks = wait_groups_of(open->items, open->count, by_abandoned_lock);
    array_each (lock, &locks.rows) {
        blocking_explain(findings, lock);
        struct finding *finding =
            findings_add(findings, FINDING_STUCK, lock->sum.weight,
                         blocking_evidence(findings, "locks", lock->heaviest));
        buffer_format(&finding->text, "A thread ended without releasing %s. ",
                      blocking_lock_name(findings, lock->heaviest));
        append_waiters(findings, finding, lock);
        buffer_append_text(&finding->text, " for it.");
    }
}

void find_stuck_holders(struct findings *findings)
{
    AUTO_ARRAY wait_list open = blocking_open_waits(findings);
    if (!open.count)
        return;
    const struct waits *waits = findings->waits;
    size_t count = waits->profile->recording->threads.count;
    AUTO_FREE wait_list *queues = heap_allocate(count, sizeof(*queues)); /* by the holder's task */
    AUTO_FREE const struct wait_item **roots = heap_allocate(count, sizeof(void *));
    array_each (item, &open) {
        const struct wait_item *holder = stuck_owner_of(waits, *item, roots);
        if (holder)
            array_push(&queues[waits->tasks[holder->key->thread]], *item);
    }
    for (size_t task = 0; task < count; task++) {
        if (queues[task].count)
            report_holder(findings, waits->last_waits[task], &queues[task]);
        array_deinit(&queues[task]);
    }
    /* The earlier pieces of a holder's wait. */
    array_each (item, &open) {
        const struct wait_item *last = waits->last_waits[waits->tasks[(*item)->key->thread]];
        if ((*item)->stuck && last && *blocking_is_explained(findings, last))
            *blocking_is_explained(findings, *item) = true;
    }
    report_abandoned_locks(findings, &open);
}

static bool by_stuck_site(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->place.function, item->kind};
    /* The finder of locks can say more. */
    return item->stuck && !item->lock;
}

void find_stuck_work(struct findings *findings)
{
    static const char *const reasons[STUCK_CAUSE_COUNT] = {
        [STUCK_HOLDS_LOCK] = "with a lock held",
        [STUCK_IN_HANDLER] = "in the middle of a request",
        [STUCK_PEER_WAITS] = "while clients wait for an answer",
    };
    AUTO_ARRAY wait_list open = blocking_open_waits(findings);
    CLEANUP(wait_groups_deinit)
    struct wait_groups sites = wait_groups_of(open.items, open.count, by_stuck_site);
    array_each (site, &sites.rows) {
        const struct wait_item *item = site->heaviest;
        size_t threads = blocking_threads_in(findings->waits, site);
        blocking_explain(findings, site);
        struct finding *finding = findings_add(
            findings, FINDING_STUCK, blocking_ranked_time(findings, item, site->sum.weight),
            blocking_evidence(findings, "waits", item));
        buffer_format(&finding->text, "%s %s stuck ", blocking_count_threads(findings, threads),
                      threads == 1 ? "is" : "are");
        blocking_append_state(findings, finding, item);
        buffer_format(&finding->text, ", %s. That has cost %s.", reasons[item->stuck],
                      number_seconds(site->sum.weight).text);
        findings_name(findings, finding,
                      wait_stacks_read(&findings->stacks, item->key->stack)->handler);
    }
}
