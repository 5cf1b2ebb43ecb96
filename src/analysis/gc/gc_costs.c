#include "analysis/gc/gc_costs.h"

#include "analysis/gc/gc_stacks.h"
#include "model/gc.h"
#include "runtime/runtime_type.h"

/* How well a sample shows that its function allocates. A function with any of the better kind wins.
 */
enum hint {
    HINT_ENTERS_RUNTIME, /* which has no names, so it may do anything there */
    HINT_ALLOCATES,
    HINT_COUNT,
};

struct tally {
    struct gc_costs *costs;
    const struct gc_log *log;
    struct wait_stacks *stacks;
    const struct profile *profile;
    struct map hints[HINT_COUNT]; /* (pid, function) -> nanoseconds */
};

static const struct thread *thread_of(const struct tally *self, const struct sample_group *group)
{
    return &self->profile->recording->threads.items[group->thread];
}

static struct gc_process *process_of(const struct tally *self, const struct sample_group *group)
{
    return gc_costs_find(self->costs, thread_of(self, group)->pid);
}

static void add_processes(struct tally *self, enum metric_id id, const struct map *chosen)
{
    struct gc_costs *costs = self->costs;
    array_each (group, &self->profile->table->metrics[id].groups) {
        const struct thread *thread = thread_of(self, group);
        if (process_of(self, group) || !map_get(chosen, thread->pid, 0))
            continue;
        array_push(&costs->processes,
                   (struct gc_process){.pid = thread->pid, .name = thread->process_name});
        map_put(&costs->positions, thread->pid, 0, costs->processes.count);
    }
}

static void list_processes(struct tally *self)
{
    const struct sample_table *table = self->profile->table;
    CLEANUP(map_deinit) struct map chosen = {0};
    for (size_t number = 1; number < table->recording.threads.count; number++) {
        if (self->profile->selection.threads[number])
            map_put(&chosen, table->recording.threads.items[number].pid, 0, true);
    }
    add_processes(self, METRIC_GC_MARKS, &chosen);
    add_processes(self, METRIC_GC_PAUSES, &chosen);
    array_each (mark, &table->metrics[METRIC_GC_MARKS].groups) {
        struct gc_process *process = process_of(self, mark);
        const char *label = sample_table_text(table, sample_table_attributes(table, mark)->object);
        if (!process)
            continue;
        process->is_concurrent |= (mark->flags & GC_IS_CONCURRENT) != 0;
        if (mark->flags & GC_IS_UNREADABLE)
            process->obstacle = label ?: "the recording does not say why";
        else
            process->collector = label;
    }
}

uint64_t gc_costs_kept_length(const struct gc_pause *pause, const struct filter *filter)
{
    uint64_t overlap = filter_overlap(filter, pause->time, pause->span);
    return (uint64_t)((__uint128_t)pause->length * overlap / pause->span);
}

static void add_pauses(struct tally *self, const struct filter *filter)
{
    const struct sample_table *table = self->profile->table;
    const sample_groups *groups = &table->metrics[METRIC_GC_PAUSES].groups;
    array_each (group, groups) {
        struct gc_process *process = process_of(self, group);
        uint64_t count = group->cost.samples * sample_table_attributes(table, group)->count;
        if (!process)
            continue;
        process->pauses += count;
        process->summed_pauses += group->flags & GC_IS_SUM ? count : 0;
        process->pause_time += group->cost.weight;
    }
    array_each (pause, &self->log->pauses) {
        struct gc_process *process = gc_costs_find(self->costs, pause->pid);
        uint64_t length = gc_costs_kept_length(pause, filter) /
                          sample_table_attributes(table, &groups->items[pause->group])->count;
        if (process && length > process->longest) {
            process->longest = length;
            process->longest_at = pause->time;
        }
    }
}

static void add_hint(struct tally *self, enum hint hint, const struct sample_group *group,
                     uint64_t weight)
{
    uint32_t function = wait_stacks_read(self->stacks, group->stack)->site;
    uint32_t pid = thread_of(self, group)->pid;
    struct map *hints = &self->hints[hint];
    if (function && weight)
        map_put(hints, pid, function, map_get(hints, pid, function) + weight);
}

static void add_cpu_time(struct tally *self)
{
    const struct recording *recording = self->profile->recording;
    AUTO_FREE bool *is_worker = heap_allocate(recording->threads.count, sizeof(bool));
    for (size_t number = 1; number < recording->threads.count; number++) {
        const struct thread *thread = &recording->threads.items[number];
        is_worker[number] =
            gc_costs_find(self->costs, thread->pid) && runtime_is_collector_thread(thread->name);
    }
    array_each (group, &self->profile->selection.groups) {
        struct gc_process *process = process_of(self, group);
        unsigned roles = self->costs->roles[group->stack];
        if (!process)
            continue;
        process->cpu += group->cost.weight;
        if (is_worker[group->thread] || (roles & GC_ROLE_WORKER))
            process->worker_cpu += group->cost.weight;
        else if (roles & GC_ROLE_ASSIST)
            process->assist_cpu += group->cost.weight;
        if (roles & (GC_ROLE_ASSIST | GC_ROLE_ALLOCATOR | GC_ROLE_STALL))
            add_hint(self, HINT_ALLOCATES, group, group->cost.weight);
        else if (roles & GC_ROLE_UNNAMED)
            add_hint(self, HINT_ENTERS_RUNTIME, group, group->cost.weight);
    }
    array_each (group, &self->profile->table->metrics[METRIC_RUN_DELAY].groups) {
        struct gc_process *process = process_of(self, group);
        if (process && self->profile->selection.threads[group->thread])
            process->run_delay += group->cost.weight;
    }
}

/* A thread of the program that runs inside its runtime during a pause is the one that collects. */
static void add_unnamed_assists(struct tally *self)
{
    const sample_groups *groups = &self->profile->table->metrics[METRIC_CPU].groups;
    array_each (sample, &self->log->samples) {
        const struct sample_group *group = &groups->items[sample->group];
        struct gc_process *process = process_of(self, group);
        unsigned roles = self->costs->roles[group->stack];
        if (!process || !(roles & GC_ROLE_UNNAMED) || (roles & (GC_ROLE_WORKER | GC_ROLE_ASSIST)) ||
            !selection_keeps(&self->profile->selection, group->thread, group->stack))
            continue;
        const struct gc_pause *pause = gc_log_next(self->log, process->pid, sample->time);
        if (!pause || pause->time > sample->time || (gc_log_flags(self->log, pause) & GC_IS_SUM))
            continue;
        uint64_t others = process->cpu - process->worker_cpu - process->assist_cpu;
        process->assist_cpu += MIN(sample->value, others);
        add_hint(self, HINT_ALLOCATES, group, sample->value);
    }
}

static void add_waits(struct tally *self, const struct waits *waits)
{
    array_each (item, &waits->passed) {
        const struct sample_group *key = (*item)->key;
        if ((*item)->kind != WAIT_GC || !process_of(self, key))
            continue;
        bool allocates = self->costs->roles[key->stack] & (GC_ROLE_ALLOCATOR | GC_ROLE_STALL);
        add_hint(self, allocates ? HINT_ALLOCATES : HINT_ENTERS_RUNTIME, key, (*item)->sum.weight);
    }
    for (size_t index = 0; index < waits->timeline.count; index++) {
        const struct sample_row *span = &waits->timeline.spans[index];
        const struct wait_item *item = &waits->items[span->group];
        struct gc_process *process = item->kind == WAIT_GC ? process_of(self, item->key) : NULL;
        if (!process || !item->passes || !(self->costs->roles[item->key->stack] & GC_ROLE_STALL))
            continue;
        const struct gc_pause *pause = gc_log_next(self->log, process->pid, span->time);
        bool is_paused = pause && !process->is_concurrent &&
                         pause->time < saturating_add(span->time, span->duration);
        process->stall_time += is_paused ? 0 : span->value;
    }
}

static void choose_allocators(struct tally *self, const struct map *hints)
{
    AUTO_FREE uint64_t *most = heap_allocate(self->costs->processes.count, sizeof(*most));
    map_each (entry, hints) {
        struct gc_process *process = gc_costs_find(self->costs, (uint32_t)entry->first);
        uint64_t *best = &most[process - self->costs->processes.items];
        if (entry->value > *best || (entry->value == *best && entry->second < process->allocator)) {
            *best = entry->value;
            process->allocator = (uint32_t)entry->second;
        }
    }
}

static int compare_processes(const void *left, const void *right)
{
    const struct gc_process *one = left;
    const struct gc_process *other = right;
    return COMPARE(other->pause_time, one->pause_time) ?: COMPARE(one->pid, other->pid);
}

void gc_costs_init(struct gc_costs *costs, const struct gc_log *log, const struct filter *filter,
                   struct wait_stacks *stacks, const struct waits *waits)
{
    *costs = (struct gc_costs){0};
    struct tally self = {costs, log, stacks, .profile = stacks->profile};
    if (sample_table_has_gc(self.profile->table))
        list_processes(&self);
    if (!costs->processes.count)
        return;
    costs->roles = gc_stacks_read(self.profile);
    add_pauses(&self, filter);
    add_cpu_time(&self);
    add_unnamed_assists(&self);
    if (waits)
        add_waits(&self, waits);
    for (enum hint hint = 0; hint < HINT_COUNT; hint++) {
        choose_allocators(&self, &self.hints[hint]);
        map_deinit(&self.hints[hint]);
    }
    array_sort(&costs->processes, compare_processes);
    for (size_t index = 0; index < costs->processes.count; index++)
        map_put(&costs->positions, costs->processes.items[index].pid, 0, index + 1);
}

void gc_costs_deinit(struct gc_costs *costs)
{
    array_deinit(&costs->processes);
    map_deinit(&costs->positions);
    free(costs->roles);
}
