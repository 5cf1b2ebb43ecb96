#include "capture/plan/plan_set.h"

#include <string.h>

#include "base/heap.h"

void plan_set_put(struct plan_set *set, uint32_t pid, const struct copy_plan *plan)
{
    struct copy_plan *earlier = map_get_pointer(&set->by_pid, pid, 0);
    if (plan)
        map_put_pointer(&set->by_pid, pid, 0,
                        memcpy(heap_allocate(1, sizeof(*plan)), plan, sizeof(*plan)));
    else
        map_remove(&set->by_pid, pid, 0);
    free(earlier);
}

void plan_set_deinit(struct plan_set *set)
{
    map_each (entry, &set->by_pid)
        free(entry->pointer);
    map_deinit(&set->by_pid);
}
