#include "analysis/cpu_clock.h"

#include "analysis/candidates.h"

cpu_clocks_by_thread cpu_clock_select(const struct sample_table *table, const struct filter *filter)
{
    const struct recording *recording = &table->recording;
    size_t count = recording->threads.count;
    cpu_clocks_by_thread kept = {heap_allocate(count, sizeof(*kept.items)), count, count};
    if (filter->times.count || filter->patterns[FILTER_MODULE].count ||
        filter->patterns[FILTER_FUNCTION].count)
        return kept;
    AUTO_FREE uint64_t *counted = metric_by_thread(&table->metrics[METRIC_SYSTEM_CPU], recording);
    AUTO_FREE uint64_t *explained =
        metric_by_thread(&table->metrics[METRIC_EXPLAINED_CPU], recording);
    bool is_windows = recording_is_from_windows(recording);
    /* A thread may have a clock and no samples, and so be no part of a selection. */
    for (size_t number = 1; number < count; number++) {
        if (candidate_thread_may_match(&recording->threads.items[number], filter, is_windows))
            kept.items[number] = (struct cpu_clock){counted[number], explained[number]};
    }
    return kept;
}

struct cpu_clock cpu_clock_total(const cpu_clocks_by_thread *clocks)
{
    struct cpu_clock total = {0};
    array_each (clock, clocks) {
        total.counted += clock->counted;
        total.explained += clock->explained;
    }
    return total;
}
