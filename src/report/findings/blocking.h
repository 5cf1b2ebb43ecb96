/* What the finders of blocked threads share: their phrases, and the weighing of waits. */
#pragma once

#include "analysis/waits/wait_groups.h"
#include "report/findings/findings.h"

/* Appends what follows "waits", and lists the function: "for cache_lock in
 * lookup", "for 10.0.0.7:5432 in ask" or "in Task.Result under Orders.Get". */
void blocking_append_place(struct findings *findings, struct finding *finding,
                           const struct wait_item *item);
/* The same after "is stuck" or "are blocked": "waiting for cache_lock in lookup". */
void blocking_append_state(struct findings *findings, struct finding *finding,
                           const struct wait_item *item);

/* "cache_lock", or for a lock that goes by its site "the monitor in Shop.checkout". */
const char *blocking_lock_name(struct findings *findings, const struct wait_item *item);

/* "worker-3 (812)", or "thread 812" if it has no name of its own. */
const char *blocking_thread_name(struct findings *findings, uint32_t number);

/* "1 thread" or "8 threads". */
const char *blocking_count_threads(struct findings *findings, size_t count);

/* How many threads the group's waits belong to. */
size_t blocking_threads_in(const struct waits *waits, const struct wait_group *group);

/* The waits that pass the filter, and are neither idle nor explained. The caller frees the array.
 */
wait_list blocking_open_waits(const struct findings *findings);

static inline bool *blocking_is_explained(const struct findings *findings,
                                          const struct wait_item *item)
{
    return &findings->is_explained[item - findings->waits->items];
}

void blocking_explain(struct findings *findings, const struct wait_group *group);

/* Whether the wait is a request's, for a result that another thread is to give. */
bool blocking_request_awaits(struct findings *findings, const struct wait_item *item);

/* Notes the time of a starved pool, of which the item is a wait. */
void blocking_note_executor(struct findings *findings, const struct wait_item *item, uint64_t time);

/* The time by which to rank such waits. Requests that await results rank no higher than a starved
 * executor of their process, though they are usually many more than its threads. */
uint64_t blocking_ranked_time(struct findings *findings, const struct wait_item *item,
                              uint64_t time);

/* Whether the waits are only the threads' states at one moment. */
static inline bool blocking_is_snapshot(const struct findings *findings)
{
    return findings->waits == &findings->query->states;
}

/* The view that lists such waits, or for a snapshot the one that lists the threads. */
struct evidence blocking_evidence(const struct findings *findings, const char *view,
                                  const struct wait_item *item);

/* The time that the threads spent on their work: on a CPU, and in the waits that held it up. */
uint64_t blocking_work_time(struct findings *findings);
