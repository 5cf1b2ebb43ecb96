#include "analysis/aggregation_key.h"

#include "analysis/candidates.h"

static uint32_t first_of_process(struct aggregation_key *aggregation_key,
                                 const struct thread *thread, uint32_t number)
{
    uint32_t name = intern_string(&aggregation_key->names, thread->process_name);
    uint64_t first = map_get(&aggregation_key->stand_ins, thread->pid, name);
    if (!first && number)
        map_put(&aggregation_key->stand_ins, thread->pid, name, number);
    return first ? (uint32_t)first : number;
}

static struct thread_key decide(struct aggregation_key *aggregation_key,
                                const struct recording *recording, uint32_t number)
{
    const struct filter *filter = aggregation_key->filter;
    const struct thread *thread = &recording->threads.items[number];
    bool asks_for_code =
        filter->patterns[FILTER_MODULE].count || filter->patterns[FILTER_FUNCTION].count;
    if (filter->shows == FILTER_SHOWS_THREADS)
        return (struct thread_key){number, asks_for_code};
    if (!filter->patterns[FILTER_THREAD].count)
        return (struct thread_key){first_of_process(aggregation_key, thread, number), true};
    struct candidate candidate = {.name = thread->name, .id = thread->tid};
    return (struct thread_key){
        number, asks_for_code || candidate_may_match(&candidate, filter, FILTER_THREAD,
                                                     recording_is_from_windows(recording))};
}

void aggregation_key_coarsen(struct aggregation_key *aggregation_key,
                             const struct recording *recording, struct tally_entry *entry)
{
    if (aggregation_key->filter->shows == FILTER_SHOWS_BOTH)
        return;
    while (aggregation_key->threads.count <= entry->thread) {
        struct thread_key next =
            decide(aggregation_key, recording, (uint32_t)aggregation_key->threads.count);
        array_push(&aggregation_key->threads, next);
    }
    struct thread_key chosen = aggregation_key->threads.items[entry->thread];
    entry->thread = chosen.stand_in;
    if (!chosen.keeps_stacks)
        entry->stack = 0;
}

void aggregation_key_deinit(struct aggregation_key *aggregation_key)
{
    array_deinit(&aggregation_key->threads);
    intern_deinit(&aggregation_key->names);
    map_deinit(&aggregation_key->stand_ins);
}
