/* The copy plans of an engine's processes. A zeroed set is empty. */
#pragma once

#include "base/map.h"
#include "model/copy_plan.h"

struct plan_set {
    struct map by_pid;
};

/* It copies the plan. NULL removes the process's. */
void plan_set_put(struct plan_set *set, uint32_t pid, const struct copy_plan *plan);

/* NULL if the process has none. */
static inline const struct copy_plan *plan_set_get(const struct plan_set *set, uint32_t pid)
{
    return map_get_pointer(&set->by_pid, pid, 0);
}

void plan_set_deinit(struct plan_set *set);
