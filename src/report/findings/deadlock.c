/* Cycles of threads and locks, with the threads that are queued behind them. */
#include "analysis/waits/deadlocks.h"
#include "report/findings/blocking.h"
#include "report/number.h"

enum {
    MAX_NAMED = 3, /* of a cycle's threads */
};

struct cycle_totals {
    uint64_t time;
    size_t behind;
    size_t alike; /* the other cycles through the same functions */
    bool passes;
};

finder find_deadlocks;

/* By task: the number of the cycle that its wait leads to, from 1, or 0. */
static uint32_t *lead_to_cycles(const struct waits *waits, const deadlocks *cycles)
{
    size_t count = waits->profile->recording->threads.count;
    uint32_t *numbers = heap_allocate(count, sizeof(*numbers));
    AUTO_FREE bool *is_known = heap_allocate(count, sizeof(*is_known));
    array_each (cycle, cycles) {
        array_each (member, cycle) {
            uint32_t task = waits->tasks[(*member)->key->thread];
            numbers[task] = (uint32_t)(cycle - cycles->items) + 1;
            is_known[task] = true;
        }
    }
    AUTO_ARRAY ARRAY(uint32_t) path = {0};
    for (size_t start = 0; start < count; start++) {
        const struct wait_item *item = waits->last_waits[start];
        for (; item && !is_known[waits->tasks[item->key->thread]];
             item = deadlocks_wait_of_owner(waits, item))
            array_push(&path, waits->tasks[item->key->thread]);
        uint32_t number = item ? numbers[waits->tasks[item->key->thread]] : 0;
        for (; path.count; path.count--) {
            numbers[path.items[path.count - 1]] = number;
            is_known[path.items[path.count - 1]] = true;
        }
    }
    return numbers;
}

static void describe(struct findings *findings, struct finding *finding, const wait_list *cycle)
{
    struct buffer *text = &finding->text;
    if (cycle->count == 1) {
        buffer_format(text, "%s waits for %s, which its own thread holds.",
                      findings_name(findings, finding, cycle->items[0]->place.function),
                      blocking_lock_name(findings, cycle->items[0]));
        return;
    }
    buffer_format(text, "%s are deadlocked: ", blocking_count_threads(findings, cycle->count));
    for (size_t index = 0; index < cycle->count; index++) {
        const struct wait_item *item = cycle->items[index];
        const char *name = findings_name(findings, finding, item->place.function);
        if (index < MAX_NAMED)
            buffer_format(text, "%s%s waits for %s, held by ", name, index ? ", which" : "",
                          blocking_lock_name(findings, item));
    }
    buffer_format(text, "%s.",
                  cycle->count > MAX_NAMED
                      ? "another, and so on"
                      : findings_name(findings, finding, cycle->items[0]->place.function));
}

/* Cycles through the same functions are one finding, which the first of them collects. */
static void merge_alike(const deadlocks *cycles, struct cycle_totals *totals)
{
    CLEANUP(map_deinit) struct map firsts = {0};
    for (size_t number = 1; number <= cycles->count; number++) {
        struct cycle_totals *total = &totals[number];
        uint64_t functions = 0;
        array_each (member, &cycles->items[number - 1])
            functions += map_mix((*member)->place.function);
        total->behind -= cycles->items[number - 1].count;
        uint64_t first = total->passes ? map_get(&firsts, functions, 0) : 0;
        if (total->passes && !first)
            map_put(&firsts, functions, 0, number);
        if (!first)
            continue;
        totals[first].time += total->time;
        totals[first].behind += total->behind;
        totals[first].alike++;
        total->passes = false;
    }
}

void find_deadlocks(struct findings *findings)
{
    const struct waits *waits = findings->waits;
    if (!waits)
        return;
    CLEANUP(deadlocks_deinit) deadlocks cycles = deadlocks_of(waits);
    if (!cycles.count)
        return;
    AUTO_FREE uint32_t *numbers = lead_to_cycles(waits, &cycles);
    AUTO_FREE struct cycle_totals *totals = heap_allocate(cycles.count + 1, sizeof(*totals));
    for (size_t task = 0; task < waits->profile->recording->threads.count; task++) {
        const struct wait_item *item = waits->last_waits[task];
        if (!numbers[task])
            continue;
        *blocking_is_explained(findings, item) = true;
        totals[numbers[task]].time += item->passes ? item->sum.weight : 0;
        totals[numbers[task]].passes |= item->passes;
        totals[numbers[task]].behind++;
    }
    merge_alike(&cycles, totals);
    array_each (cycle, &cycles) {
        const struct cycle_totals *total = &totals[cycle - cycles.items + 1];
        if (!total->passes)
            continue;
        struct finding *finding =
            findings_add(findings, FINDING_DEADLOCK, total->time,
                         blocking_evidence(findings, "locks", cycle->items[0]));
        describe(findings, finding, cycle);
        if (total->alike)
            buffer_format(&finding->text, " There are %s such cycles.",
                          number_count(total->alike + 1).text);
        size_t behind = total->behind;
        if (behind)
            buffer_format(&finding->text, " %s more %s behind.", number_count(behind).text,
                          behind == 1 ? "waits" : "wait");
        buffer_format(&finding->text, " That has cost %s.", number_seconds(total->time).text);
    }
}
