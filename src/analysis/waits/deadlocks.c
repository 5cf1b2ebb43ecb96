#include "analysis/waits/deadlocks.h"

const struct wait_item *deadlocks_wait_of_owner(const struct waits *waits,
                                                const struct wait_item *item)
{
    if (!(item->key->flags & WAIT_HAS_OWNER))
        return NULL;
    return waits->last_waits[waits->tasks[item->attributes->waker.thread]];
}

static wait_list cycle_through(const struct waits *waits, const struct wait_item *member)
{
    const struct wait_item *first = member;
    for (const struct wait_item *item = member;
         (item = deadlocks_wait_of_owner(waits, item)) != member;) {
        if (waits_thread(waits, item->key->thread)->tid <
            waits_thread(waits, first->key->thread)->tid)
            first = item;
    }
    wait_list cycle = {0};
    for (const struct wait_item *item = first; !cycle.count || item != first;
         item = deadlocks_wait_of_owner(waits, item))
        array_push(&cycle, item);
    return cycle;
}

deadlocks deadlocks_of(const struct waits *waits)
{
    size_t count = waits->profile->recording->threads.count;
    /* By task: the task from which the search first reached it. */
    AUTO_FREE uint32_t *reached_from = heap_allocate(count, sizeof(*reached_from));
    deadlocks cycles = {0};
    for (uint32_t start = 1; start < count; start++) {
        for (const struct wait_item *item = reached_from[start] ? NULL : waits->last_waits[start];
             item; item = deadlocks_wait_of_owner(waits, item)) {
            uint32_t *mark = &reached_from[waits->tasks[item->key->thread]];
            if (*mark == start)
                array_push(&cycles, cycle_through(waits, item));
            if (*mark)
                break;
            *mark = start;
        }
    }
    return cycles;
}

void deadlocks_deinit(deadlocks *cycles)
{
    array_each (cycle, cycles)
        array_deinit(cycle);
    array_deinit(cycles);
}
