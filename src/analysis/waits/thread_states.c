#include "analysis/waits/thread_states.h"

static uint64_t busy_time(const struct states *states)
{
    return states->running + states->ready + states->blocked - states->idle;
}

static int compare_rows(const void *left, const void *right)
{
    const struct thread_states *one = left;
    const struct thread_states *other = right;
    int order = COMPARE(busy_time(&other->states), busy_time(&one->states));
    if (!order)
        order = COMPARE(one->thread->tid, other->thread->tid);
    return order ? order : COMPARE(one->thread, other->thread);
}

/* The scheduler's total for each task whose thread passes the filter. The caller frees it. */
static uint64_t *sum_by_task(const struct waits *waits, enum metric_id id)
{
    const struct profile *profile = waits->profile;
    uint64_t *sums = heap_allocate(profile->recording->threads.count, sizeof(*sums));
    array_each (group, &profile->table->metrics[id].groups) {
        if (profile->selection.threads[group->thread])
            sums[waits->tasks[group->thread]] += group->cost.weight;
    }
    return sums;
}

/* An exact time has no stack, and does not say when in its stretch the thread ran. */
static bool takes_exact_times(const struct waits *waits)
{
    return waits->profile->selection.stacks[0] &&
           (!waits->filter->times.count ||
            cost_is_zero(waits->profile->table->metrics[METRIC_CPU].total));
}

static void replace_estimates(const struct waits *waits, struct thread_states *tasks, size_t count)
{
    AUTO_FREE uint64_t *ready = sum_by_task(waits, METRIC_READY);
    AUTO_FREE uint64_t *blocked = sum_by_task(waits, METRIC_BLOCKED);
    for (size_t task = 0; task < count; task++) {
        struct states *states = &tasks[task].states;
        if (!ready[task] && !blocked[task])
            continue;
        states->idle =
            (uint64_t)((__uint128_t)states->idle * blocked[task] / MAX(states->blocked, 1));
        states->ready = ready[task];
        states->blocked = blocked[task];
    }
}

thread_states_rows thread_states_of(const struct waits *waits)
{
    const struct profile *profile = waits->profile;
    size_t count = profile->recording->threads.count;
    AUTO_FREE struct thread_states *tasks = heap_allocate(count, sizeof(*tasks));
    array_each (group, &profile->selection.groups)
        cost_add(&tasks[waits->tasks[group->thread]].sampled, group->cost);
    AUTO_FREE uint64_t *running = sum_by_task(waits, METRIC_RUNNING);
    for (size_t task = 0; takes_exact_times(waits) && task < count; task++)
        tasks[task].states.running = running[task];
    array_each (passed, &waits->passed) {
        const struct wait_item *item = *passed;
        struct states *states = &tasks[waits->tasks[item->key->thread]].states;
        *(wait_is_for_cpu(item->kind) ? &states->ready : &states->blocked) += item->sum.weight;
        states->idle += item->idle ? item->sum.weight : 0;
    }
    if (takes_exact_times(waits) && !waits->filter->times.count)
        replace_estimates(waits, tasks, count);
    thread_states_rows rows = {0};
    for (uint32_t task = 1; task < count; task++) {
        struct thread_states row = tasks[task];
        row.thread = waits_thread(waits, task);
        if (!row.states.running)
            row.states.running = row.sampled.weight;
        if (row.sampled.samples || row.states.running || row.states.ready || row.states.blocked)
            array_push(&rows, row);
    }
    array_sort(&rows, compare_rows);
    return rows;
}

struct states thread_states_total(const thread_states_rows *rows)
{
    struct states total = {0};
    array_each (row, rows) {
        total.running += row->states.running;
        total.ready += row->states.ready;
        total.blocked += row->states.blocked;
        total.idle += row->states.idle;
    }
    return total;
}
