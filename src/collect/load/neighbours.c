#include "collect/load/neighbours.h"

enum {
    MAX_CANDIDATES = 8,
};

static int compare_totals(const void *left, const void *right)
{
    const struct process_total *one = left;
    const struct process_total *other = right;
    return COMPARE(other->cpu_time, one->cpu_time) ?: COMPARE(one->pid, other->pid);
}

/* What each process outside the target has used since the last reading, the most first. */
static process_totals read_usage(struct neighbour_finder *finder,
                                 const struct cpu_usage_meter *meter)
{
    process_totals used = {0};
    cpu_clocks_read_all(meter->clocks, &used);
    CLEANUP(map_deinit) struct map before = finder->totals;
    finder->totals = (struct map){0};
    array_each (process, &used) {
        uint64_t total = process->cpu_time + 1;
        map_put(&finder->totals, process->pid, 0, total);
        uint64_t last = map_get(&before, process->pid, 0);
        if (!before.count || map_get(&meter->processes, process->pid, 0))
            process->cpu_time = 0;
        else if (last && last <= total) /* otherwise the process is a new one */
            process->cpu_time = total - last;
    }
    array_sort(&used, compare_totals);
    return used;
}

void neighbour_finder_read(struct neighbour_finder *finder, const struct cpu_usage_meter *meter,
                           const struct processor_set *allowed, struct cpu_load *load)
{
    AUTO_ARRAY process_totals used = read_usage(finder, meter);
    for (size_t index = 0; load && index < MIN(used.count, MAX_CANDIDATES); index++) {
        struct process_total process = used.items[index];
        if (!cpu_load_is_notable(load, process.cpu_time))
            return;
        bool is_ours;
        AUTO_FREE char *name = cpu_clocks_identify(meter->clocks, process.pid, &is_ours);
        double share = allowed ? processors_share(process.pid, allowed) : 1;
        uint64_t time = MIN((uint64_t)((double)process.cpu_time * share), load->amounts[LOAD_BUSY]);
        if (name && is_ours)
            load->amounts[LOAD_PROFILER] += time;
        else if (name && cpu_load_is_notable(load, time))
            cpu_load_offer(load, (struct neighbour){intern_get(&finder->names,
                                                               intern_string(&finder->names, name)),
                                                    process.pid, time});
    }
}

void neighbour_finder_forget(struct neighbour_finder *finder)
{
    map_deinit(&finder->totals);
}

void neighbour_finder_deinit(struct neighbour_finder *finder)
{
    map_deinit(&finder->totals);
    intern_deinit(&finder->names);
}
