#include "track/runtimes/plans.h"

#include "runtime/plan_builder.h"

void plans_warn_of_missing(struct runtimes *self, const struct process_runtimes *state, size_t type)
{
    const char *frames = runtime_types[type]->needs_plan_for;
    if (self->modules[type].has_warned_of_plan || !frames || !self->engine)
        return;
    self->modules[type].has_warned_of_plan = true;
    const char *other = state->process && !live_is_windows(state->process)
                            ? runtime_types[type]->perf_map_advice
                            : NULL;
    if (self->plans)
        log_warning(self->log,
                    "the %s engine has no room left to copy %s of %s: record fewer processes",
                    self->engine, frames, state->description);
    else
        log_warning(self->log, "the %s engine cannot copy %s of %s: %s%s%s", self->engine, frames,
                    state->description, self->plan_advice, other ? "; or " : "", other ?: "");
}

void plans_publish(struct runtimes *self, struct process_runtimes *state)
{
    struct copy_plan whole = {0};
    for (struct slot *slot = state->slots; slot < state->slots + self->type_count; slot++) {
        const struct copy_plan *part = slot->runtime ? slot->runtime->plan : NULL;
        slot->plan_id = part && self->plans && plan_append_part(&whole, part) ? plan_id(part) : 0;
        if (slot->runtime)
            slot->runtime->has_new_plan = false;
    }
    if (!self->plans || (!whole.count && !state->has_plan))
        return;
    state->has_plan =
        self->plans->set_plan(self->plans, state->pid, whole.count ? &whole : NULL) && whole.count;
    for (size_t type = 0; type < self->type_count && !state->has_plan; type++)
        state->slots[type].plan_id = 0;
}

void runtimes_leave_engine(struct runtimes *runtimes)
{
    map_each (entry, &runtimes->states)
        ((struct process_runtimes *)entry->pointer)->has_plan = false;
    runtimes->plans = NULL;
    runtimes->engine = NULL;
}
