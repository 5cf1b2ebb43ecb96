/* Locks for which threads queue, with what their holders do meanwhile. */
#include "report/findings/blocking.h"
#include "report/number.h"

enum {
    /* The waiting for a lock must be this much of the work's time, and of the recording's length.
     */
    MIN_WORK_PERCENT = 25,
    MIN_DURATION_PERCENT = 25,
    /* Holders are said to do what explains this part of the waiting. */
    MAIN_DIVISOR = 3,
};

/* What the chains say of one lock. */
struct causes {
    uint64_t excused;              /* the waiting that is no fault of the lock */
    const struct wait_chain *main; /* the longest of the other chains */
    /* One of the waits whose waker has the function that is charged with most of the waiting. */
    const struct wait_item *holder;
};

finder find_contended_locks;
finder find_stalls_at_locks;

static bool by_lock(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = item->lock;
    return item->lock;
}

/* Its holder had no CPU or no work, or another finding has what held it up. */
static bool is_excused(const struct findings *findings, const struct wait_chain *chain)
{
    const struct wait_item *last = chain->steps[chain->count - 1];
    if (chain->count == 1 || chain->runner)
        return false;
    if (last->kind == WAIT_DISK || last->kind == WAIT_PAGE_FAULT)
        return findings->explains_disk;
    return wait_is_for_cpu(last->kind) || last->kind == WAIT_GC ||
           (last->idle && last->place.function == chain->steps[0]->place.function);
}

static void find_main_holders(const wait_items *holders, struct causes *all)
{
    CLEANUP(map_deinit) struct map times = {0}; /* by lock and function */
    array_each (holder, holders) {
        if (!holder->attributes->waker.thread)
            continue;
        uint64_t time = map_get(&times, holder->lock, holder->waker.function) + holder->sum.weight;
        map_put(&times, holder->lock, holder->waker.function, time);
        const struct wait_item **best = &all[holder->lock].holder;
        if (!*best || time > map_get(&times, holder->lock, (*best)->waker.function))
            *best = holder;
    }
}

/* By lock. The result points into `holders`. */
static struct causes *trace_causes(struct findings *findings, const wait_items *holders)
{
    struct causes *all = heap_allocate(findings->waits->locks.count, sizeof(*all));
    array_each (chain, findings_chains(findings)) {
        struct causes *causes = &all[chain->steps[0]->lock];
        if (is_excused(findings, chain))
            causes->excused += chain->weight;
        else
            causes->main = causes->main ?: chain;
    }
    find_main_holders(holders, all);
    return all;
}

static void append_holder(struct findings *findings, struct finding *finding,
                          const struct wait_item *holder, const struct wait_chain *chain)
{
    struct buffer *text = &finding->text;
    if (holder->waker.function >= FUNCTION_LABEL_COUNT)
        buffer_format(text, " It is held in %s",
                      findings_name(findings, finding, holder->waker.function));
    else
        buffer_format(text, " It is held by %s",
                      blocking_thread_name(findings, holder->attributes->waker.thread));
    if (chain && chain->count > 1) {
        buffer_append_text(text, ", which meanwhile waits ");
        blocking_append_place(findings, finding, chain->steps[1]);
    }
    buffer_append_byte(text, '.');
}

static void report(struct findings *findings, const struct wait_group *lock, uint64_t time,
                   const struct wait_item *holder, const struct wait_chain *chain, uint64_t work)
{
    CLEANUP(wait_groups_deinit) struct wait_groups sites = wait_groups_within(lock, wait_by_site);
    const struct wait_item *waiter = sites.rows.items[0].heaviest;
    struct finding *finding =
        findings_add(findings, FINDING_LOCK, time, blocking_evidence(findings, "locks", waiter));
    findings_name(findings, finding, holder ? holder->waker.function : 0);
    buffer_format(&finding->text, "%s waited %s ",
                  blocking_count_threads(findings, blocking_threads_in(findings->waits, lock)),
                  number_seconds(lock->sum.weight).text);
    blocking_append_place(findings, finding, waiter);
    if (!blocking_is_snapshot(findings))
        buffer_format(&finding->text, ", %s of the time spent on work",
                      number_share(lock->sum.weight, work).text);
    buffer_append_byte(&finding->text, '.');
    if (holder)
        append_holder(findings, finding, holder,
                      chain && chain->weight >= time / MAIN_DIVISOR ? chain : NULL);
    else if (waiter->is_lasting)
        buffer_append_text(&finding->text, " Nobody released it, and its holder is not known.");
    blocking_explain(findings, lock);
}

static bool has_lasting_wait(const struct wait_group *lock)
{
    for (size_t index = 0; index < lock->count; index++) {
        if (lock->members[index]->is_lasting)
            return true;
    }
    return false;
}

/* Most of the waiting is one wait of each thread. */
static bool is_one_stall(const struct waits *waits, const struct wait_group *lock)
{
    return (double)lock->sum.longest * (double)blocking_threads_in(waits, lock) >=
           0.75 * (double)lock->sum.weight;
}

/* With `is_told`, it takes the single stalls at the other locks. Without, it takes all but those.
 */
static void search(struct findings *findings, const bool *is_told)
{
    AUTO_ARRAY wait_list open = blocking_open_waits(findings);
    CLEANUP(wait_groups_deinit)
    struct wait_groups locks = wait_groups_of(open.items, open.count, by_lock);
    if (!locks.rows.count)
        return;
    uint64_t work = blocking_work_time(findings);
    uint64_t min =
        blocking_is_snapshot(findings)
            ? UINT64_MAX
            : MAX(work / 100 * MIN_WORK_PERCENT, findings->duration / 100 * MIN_DURATION_PERCENT);
    AUTO_FREE struct causes *causes = NULL;
    AUTO_ARRAY wait_items holders = {0};
    array_each (lock, &locks.rows) {
        bool is_lasting = has_lasting_wait(lock);
        if (lock->sum.weight < min && !is_lasting)
            continue;
        bool is_stall = !is_lasting && is_one_stall(findings->waits, lock);
        if (is_told ? !is_stall || is_told[lock->heaviest->lock] : is_stall)
            continue;
        if (!causes) {
            holders = wait_chains_holders(findings->waits);
            causes = trace_causes(findings, &holders);
        }
        const struct causes *of_lock = &causes[lock->heaviest->lock];
        uint64_t time = lock->sum.weight - MIN(lock->sum.weight, of_lock->excused);
        if (time >= min || is_lasting)
            report(findings, lock, time, of_lock->holder, of_lock->main, work);
    }
}

void find_contended_locks(struct findings *findings)
{
    search(findings, NULL);
}

/* The finder of bursts says more about a single stall, so this takes only those that it left. */
void find_stalls_at_locks(struct findings *findings)
{
    if (!findings->waits)
        return;
    AUTO_FREE bool *is_told = heap_allocate(findings->waits->locks.count, sizeof(*is_told));
    array_each (item, &findings->waits->passed)
        is_told[(*item)->lock] |= *blocking_is_explained(findings, *item);
    search(findings, is_told);
}
