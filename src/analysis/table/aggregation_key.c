#include "analysis/table/aggregation_key.h"

#include "analysis/candidates.h"
#include "runtime/runtime_type.h"

static uint32_t first_of_process(struct aggregation_key *key, const struct thread *thread,
                                 uint32_t number)
{
    uint32_t name = intern_string(&key->names, thread->process_name);
    uint64_t first = map_get(&key->representatives, thread->pid, name);
    if (!first && number)
        map_put(&key->representatives, thread->pid, name, number);
    return first ? (uint32_t)first : number;
}

static struct thread_key key_of_thread(struct aggregation_key *key,
                                       const struct recording *recording, uint32_t number)
{
    const struct filter *filter = key->filter;
    const struct thread *thread = &recording->threads.items[number];
    bool asks_for_code =
        filter->patterns[FILTER_MODULE].count || filter->patterns[FILTER_FUNCTION].count;
    if (key->aggregation == AGGREGATE_BY_THREAD)
        return (struct thread_key){number, asks_for_code};
    /* A collector's CPU time is told by the names of its threads. */
    if (!filter->patterns[FILTER_THREAD].count && runtime_is_collector_thread(thread->name))
        return (struct thread_key){number, true};
    if (!filter->patterns[FILTER_THREAD].count)
        return (struct thread_key){first_of_process(key, thread, number), true};
    struct candidate candidate = candidate_of_thread(thread);
    return (struct thread_key){
        number, asks_for_code || candidate_may_match(&candidate, filter, FILTER_THREAD,
                                                     recording_is_from_windows(recording))};
}

void aggregation_key_coarsen(struct aggregation_key *key, const struct recording *recording,
                             struct sample_group *group)
{
    if (key->aggregation == AGGREGATE_BY_BOTH)
        return;
    while (key->threads.count <= group->thread) {
        struct thread_key next = key_of_thread(key, recording, (uint32_t)key->threads.count);
        array_push(&key->threads, next);
    }
    struct thread_key chosen = key->threads.items[group->thread];
    group->thread = chosen.representative;
    if (!chosen.keeps_stacks)
        group->stack = 0;
}

void aggregation_key_deinit(struct aggregation_key *key)
{
    array_deinit(&key->threads);
    intern_deinit(&key->names);
    map_deinit(&key->representatives);
}
