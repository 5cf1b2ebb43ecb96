#include "track/runtimes/attach.h"

#include <errno.h>

#include "track/compiled_runtime.h"
#include "track/runtimes/plans.h"

#define MIN_RETRY (10 * MILLISECOND)
#define MAX_RETRY (2 * SECOND)

enum {
    /* The failed searches for one runtime take at most this part of the time. */
    RETRY_COST_RATIO = 50,
};

struct process_runtimes *attach_find_or_add_state(struct runtimes *self, uint32_t pid,
                                                  const char *name)
{
    struct process_runtimes *state = map_get_pointer(&self->states, pid, 0);
    if (state)
        return state;
    state = heap_allocate(1, sizeof(*state));
    state->owner = self;
    state->pid = pid;
    state->description = heap_format("%s (pid %u)", name, pid);
    map_put_pointer(&self->states, pid, 0, state);
    return state;
}

static struct error *attach(struct runtimes *self, struct process_runtimes *state, size_t type)
{
    struct slot *slot = &state->slots[type];
    if (!state->process) {
        struct error *error = self->host->open_process(self->host, state->pid, &state->process);
        /* Generated code alone does not tell which runtime we are missing. */
        if (error && slot->was_hinted)
            return error;
        error_free(error);
        if (!state->process)
            return NULL;
    }
    slot->host = (struct runtime_host){state->process,
                                       state->description,
                                       self->modules[type].jit_symbols,
                                       self->log,
                                       state->has_unclaimed_code,
                                       self->sessions.by_type[type],
                                       .follows_plans = self->plans,
                                       .events = &self->events,
                                       .is_frugal = self->is_frugal,
                                       .pid = state->pid};
    struct error *error = runtime_types[type]->attach(&slot->host, &slot->runtime);
    if (slot->runtime && slot->runtime->plan)
        plans_publish(self, state);
    return error;
}

/* Takes over the error, which may be NULL. */
static void report_failure(struct runtimes *self, const struct process_runtimes *state, size_t type,
                           struct error *error)
{
    if (error && error->code != ESRCH) {
        AUTO_FREE char *cause = error_flatten(error);
        log_warning(self->log, "cannot read the %s frames of %s: %s", runtime_types[type]->title,
                    state->description, cause);
    }
    error_free(error);
}

void runtimes_attach_compiled(struct runtimes *runtimes, const struct tracked_process *process,
                              struct snapshot *snapshot)
{
    const struct mapping *mapping = mapping_tree_find(process->code, process->runtime_address);
    const struct loaded_module *entry = mapping ? mapping->owner : NULL;
    if (!entry || !compiled_runtime_is_in(entry))
        return;
    size_t type = 0;
    while (runtime_types[type]->module.runtime != entry->module.runtime)
        type++;
    if (!snapshot && runtime_types[type]->attaching_has_cost && target_is_system(runtimes->target))
        return;
    struct process_runtimes *state =
        attach_find_or_add_state(runtimes, process->pid, process->name);
    struct slot *slot = &state->slots[type];
    if (!slot->runtime && !slot->has_failed && !entry->is_loading) {
        if (!state->process)
            error_free(runtimes->host->open_process(runtimes->host, state->pid, &state->process));
        slot->host = (struct runtime_host){state->process,
                                           state->description,
                                           .pid = state->pid,
                                           .log = runtimes->log,
                                           .follows_plans = runtimes->plans,
                                           .events = &runtimes->events,
                                           .binary = {entry->walker, -mapping->bias}};
        slot->early_error = runtime_types[type]->attach(&slot->host, &slot->runtime);
        slot->has_failed = !slot->runtime;
        plans_publish(runtimes, state);
    }
    if (!snapshot)
        return;
    snapshot->binary_plan_id = slot->plan_id;
    report_failure(runtimes, state, type, slot->early_error);
    slot->early_error = NULL;
    if (slot->runtime && slot->runtime->plan && !slot->plan_id)
        plans_warn_of_missing(runtimes, state, type);
}

bool attach_for_sample(struct runtimes *self, struct snapshot *snapshot, size_t type,
                       bool is_hinted)
{
    struct slot *slot = &snapshot->runtimes->slots[type];
    if (is_hinted && !slot->was_hinted)
        *slot = (struct slot){.was_hinted = true, .has_failed = slot->has_failed};
    if (slot->has_failed || snapshot->time < slot->next_try)
        return false;
    slot->retry_interval = MIN(MAX(2 * slot->retry_interval, MIN_RETRY), MAX_RETRY);
    uint64_t began = host_now(self->host);
    struct error *error = attach(self, snapshot->runtimes, type);
    /* A search can take longer than the interval, and we would then never catch up. */
    uint64_t cost = is_hinted ? 0 : host_now(self->host) - began;
    slot->next_try = snapshot->time + MAX(slot->retry_interval, cost * RETRY_COST_RATIO);
    slot->has_failed = error;
    report_failure(self, snapshot->runtimes, type, error);
    if (slot->runtime)
        snapshot->runtimes->attached_at = snapshot->time + 1;
    return slot->runtime;
}

void attach_early(struct runtimes *self, uint32_t pid)
{
    struct process_runtimes *state = map_get_pointer(&self->states, pid, 0);
    struct live_process *process = state ? state->process : NULL;
    if (!process)
        error_free(self->host->open_process(self->host, pid, &process));
    bool is_kept = state && state->process;
    for (size_t type = 0; process && type < self->type_count; type++) {
        if (!runtime_types[type]->attaches_early ||
            (runtime_types[type]->attaching_has_cost && target_is_system(self->target)) ||
            (state && (state->slots[type].runtime || state->slots[type].has_failed)) ||
            !runtime_is_loaded(runtime_types[type], process))
            continue;
        state = attach_find_or_add_state(self, pid, process->name);
        state->is_asked_about_frames = true;
        state->process = process;
        is_kept = true;
        /* It fails again at the first sample, and is warned of then. */
        error_free(attach(self, state, type));
    }
    if (!is_kept)
        live_close(process);
}
