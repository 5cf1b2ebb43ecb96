#include "runtime/plan_builder.h"

#include "base/compiler.h"
#include "base/map.h"
#include <string.h>

plan_label plan_add_step(struct copy_plan *plan, struct plan_step step)
{
    if (plan->count >= PLAN_MAX_STEPS)
        return PLAN_LATER;
    plan->steps[plan->count] = step;
    return (plan_label)plan->count++;
}

uint64_t plan_id(const struct copy_plan *plan)
{
    uint64_t id = plan->count;
    for (size_t index = 0; index < plan->count; index++) {
        uint64_t words[2];
        memcpy(words, &plan->steps[index], sizeof(words));
        id = map_mix(map_mix(id ^ words[0]) ^ words[1]);
    }
    return id;
}

bool plan_append_part(struct copy_plan *whole, const struct copy_plan *part)
{
    if (whole->count + part->count >= PLAN_MAX_STEPS)
        return false;
    plan_compute(whole, PLAN_BEGIN, PLAN_ZERO, PLAN_ZERO, (int64_t)plan_id(part));
    plan_label start = plan_here(whole);
    for (size_t index = 0; index < part->count; index++) {
        struct plan_step step = part->steps[index];
        step.target = (uint16_t)(start + MIN(step.target, part->count));
        plan_add_step(whole, step);
    }
    return true;
}
