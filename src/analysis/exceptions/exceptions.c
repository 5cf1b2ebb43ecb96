#include "analysis/exceptions/exceptions.h"

#include "analysis/exceptions/throw_stacks.h"

enum role {
    ROLE_CALL,
    ROLE_CONSTRUCTOR,
    ROLE_HANDLER,
};

struct tally {
    struct exceptions *result;
    struct throw_stacks stacks;
    struct map rows;    /* function -> its position plus one */
    struct map weights; /* (the row's function and a role, another function) -> weight */
    struct map counted; /* the pids that have a count */
};

static void choose(struct tally *tally, struct exception_choice *choice, uint64_t key,
                   struct exception_choice next)
{
    if (!next.function)
        return;
    next.weight += map_get(&tally->weights, key, next.function);
    map_put(&tally->weights, key, next.function, next.weight);
    if (next.weight > choice->weight)
        *choice = next;
}

/* NULL if the stack is at other work. The row moves at the next call. */
static struct exception_row *add_stack(struct tally *tally, uint32_t number, uint64_t weight)
{
    struct throw_stack stack = throw_stacks_read(&tally->stacks, number);
    if (!stack.site)
        return NULL;
    if (!map_get(&tally->rows, stack.site, 0)) {
        array_push(&tally->result->rows, (struct exception_row){.function = stack.site});
        map_put(&tally->rows, stack.site, 0, tally->result->rows.count);
    }
    struct exception_row *row =
        &tally->result->rows.items[map_get(&tally->rows, stack.site, 0) - 1];
    uint64_t key = (uint64_t)stack.site << 32;
    row->by_step[stack.step] += weight;
    choose(tally, &row->call, key | ROLE_CALL, (struct exception_choice){stack.call, weight});
    choose(tally, &row->constructor, key | ROLE_CONSTRUCTOR,
           (struct exception_choice){stack.constructor, weight});
    choose(tally, &row->handler, key | ROLE_HANDLER,
           (struct exception_choice){stack.handler, weight});
    return row;
}

static int compare_types(const void *left, const void *right)
{
    const struct exception_type *one = left;
    const struct exception_type *other = right;
    return COMPARE(other->count, one->count) ?: strcmp(one->name, other->name);
}

enum {
    SOME_PASS = 1,
    SOME_FAIL = 2,
};

/* A count for a whole process holds if the filter passes all of that process's samples. */
static struct map judge_processes(const struct profile *profile)
{
    struct map processes = {0};
    array_each (group, &profile->table->metrics[METRIC_CPU].groups) {
        uint32_t pid = profile->recording->threads.items[group->thread].pid;
        bool passes = selection_keeps(&profile->selection, group->thread, group->stack);
        map_put(&processes, pid, 0, map_get(&processes, pid, 0) | (passes ? SOME_PASS : SOME_FAIL));
    }
    return processes;
}

static void add_counts(struct tally *tally, const struct profile *profile)
{
    struct exceptions *result = tally->result;
    if (!profile->table->metrics[METRIC_EXCEPTIONS].groups.count)
        return;
    CLEANUP(map_deinit) struct map positions = {0};
    CLEANUP(map_deinit) struct map processes = judge_processes(profile);
    array_each (group, &profile->table->metrics[METRIC_EXCEPTIONS].groups) {
        const struct thread *thread = &profile->recording->threads.items[group->thread];
        if (!selection_keeps(&profile->selection, group->thread, group->stack) &&
            map_get(&processes, thread->pid, 0) != SOME_PASS)
            continue;
        result->count = saturating_add(result->count, group->cost.weight);
        map_put(&tally->counted, thread->pid, 0, true);
        uint32_t text = sample_table_attributes(profile->table, group)->object;
        const char *name = sample_table_text(profile->table, text);
        if (!name || !*name)
            continue;
        if (!map_get(&positions, text, 0)) {
            array_push(&result->types, (struct exception_type){name, 0});
            map_put(&positions, text, 0, result->types.count);
        }
        result->types.items[map_get(&positions, text, 0) - 1].count += group->cost.weight;
    }
    array_sort(&result->types, compare_types);
}

static void add_samples(struct tally *tally, const struct profile *profile)
{
    struct exceptions *result = tally->result;
    result->is_all_counted = result->count;
    array_each (group, &profile->selection.groups) {
        struct exception_row *row = add_stack(tally, group->stack, group->cost.weight);
        if (!row)
            continue;
        cost_add(&row->cost, group->cost);
        cost_add(&result->cost, group->cost);
        result->is_all_counted &=
            map_get(&tally->counted, profile->recording->threads.items[group->thread].pid, 0);
    }
}

static void add_waits(struct tally *tally, const struct waits *waits, const bool *skipped)
{
    array_each (listed, &waits->passed) {
        const struct wait_item *item = *listed;
        if (item->kind != WAIT_LOCK || (skipped && skipped[item - waits->items]))
            continue;
        struct exception_row *row = add_stack(tally, item->key->stack, item->sum.weight);
        if (!row)
            continue;
        row->waited += item->sum.weight;
        tally->result->waited += item->sum.weight;
        array_push(&tally->result->waits, item);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct exception_row *one = left;
    const struct exception_row *other = right;
    return COMPARE(other->cost.weight + other->waited, one->cost.weight + one->waited)
               ?: COMPARE(one->function, other->function);
}

void exceptions_init(struct exceptions *exceptions, const struct profile *profile,
                     const struct waits *waits, const bool *skipped)
{
    *exceptions = (struct exceptions){0};
    struct tally tally = {.result = exceptions};
    throw_stacks_init(&tally.stacks, profile);
    add_counts(&tally, profile);
    add_samples(&tally, profile);
    if (waits)
        add_waits(&tally, waits, skipped);
    array_sort(&exceptions->rows, compare_rows);
    throw_stacks_deinit(&tally.stacks);
    map_deinit(&tally.rows);
    map_deinit(&tally.weights);
    map_deinit(&tally.counted);
}

void exceptions_deinit(struct exceptions *exceptions)
{
    array_deinit(&exceptions->rows);
    array_deinit(&exceptions->waits);
    array_deinit(&exceptions->types);
}

enum throw_step exception_row_step(const struct exception_row *row)
{
    enum throw_step most = THROW_RAISES;
    for (enum throw_step step = 0; step < THROW_STEP_COUNT; step++)
        most = row->by_step[step] > row->by_step[most] ? step : most;
    return most;
}

char *exception_row_type(const struct exception_row *row, const struct catalog *catalog)
{
    const char *name = catalog->functions.items[row->constructor.function].name;
    const char *dot = row->constructor.function ? strrchr(name, '.') : NULL;
    return dot ? heap_format("%.*s", (int)(dot - name), name) : NULL;
}
