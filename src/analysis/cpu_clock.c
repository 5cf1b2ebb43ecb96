#include "analysis/cpu_clock.h"

#include "analysis/candidates.h"

void cpu_clock_add_sample(cpu_clocks_by_thread *clocks, const struct sample *sample)
{
    while (clocks->count <= sample->thread)
        array_push(clocks, (struct cpu_clock){0});
    cpu_clock_add(&clocks->items[sample->thread],
                  (struct cpu_clock){sample->weight, sample->explained});
}

/* A thread may have a clock and no samples, and so be no part of a selection. */
static bool keeps(const struct filter *filter, const struct thread *thread, bool is_windows)
{
    struct candidate process = {.name = thread->process_name, .id = thread->pid};
    struct candidate own = {.name = thread->name, .id = thread->tid};
    return candidate_may_match(&process, filter, FILTER_PROCESS, is_windows) &&
           candidate_may_match(&own, filter, FILTER_THREAD, is_windows);
}

cpu_clocks_by_thread cpu_clock_select(const cpu_clocks_by_thread *all,
                                      const struct recording *recording,
                                      const struct filter *filter)
{
    size_t count = recording->threads.count;
    cpu_clocks_by_thread kept = {heap_allocate(count, sizeof(*kept.items)), count, count};
    if (filter->times.count || filter->patterns[FILTER_MODULE].count ||
        filter->patterns[FILTER_FUNCTION].count)
        return kept;
    bool is_windows = recording_is_from_windows(recording);
    for (size_t number = 1; number < MIN(all->count, count); number++) {
        if (keeps(filter, &recording->threads.items[number], is_windows))
            kept.items[number] = all->items[number];
    }
    return kept;
}

struct cpu_clock cpu_clock_total(const cpu_clocks_by_thread *clocks)
{
    struct cpu_clock total = {0};
    array_each (clock, clocks)
        cpu_clock_add(&total, *clock);
    return total;
}
