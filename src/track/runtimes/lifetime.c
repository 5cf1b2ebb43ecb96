/* Polls the runtimes, and releases those of processes that have gone. */
#include "base/wording.h"
#include "runtime/generated/walker.h"
#include "track/runtimes/attach.h"
#include "track/runtimes/plans.h"

/* A runtime that we failed to read has had its own line. A child that a runtime forked in order to
 * start a program has left it before we can look. */
static void warn_of_unclaimed_code(struct runtimes *self, const struct process_runtimes *state)
{
    bool is_explained = !state->has_unclaimed_code || self->has_warned_of_unclaimed_code;
    for (const struct slot *slot = state->slots; slot < state->slots + self->type_count; slot++)
        is_explained |=
            !runtime_types[slot - state->slots]->compiled &&
            (slot->has_failed || slot->runtime || (slot->was_hinted && state->has_execed));
    if (is_explained)
        return;
    self->has_warned_of_unclaimed_code = true;
    log_warning(self->log, "%s runs generated code that it does not name; %s", state->description,
                wording_name_generated_code);
}

static void release(struct runtimes *self, uint32_t pid)
{
    struct process_runtimes *state = map_get_pointer(&self->states, pid, 0);
    if (!state)
        return;
    warn_of_unclaimed_code(self, state);
    if (state->has_plan)
        self->plans->set_plan(self->plans, pid, NULL);
    for (size_t type = 0; type < self->type_count; type++) {
        struct runtime *runtime = state->slots[type].runtime;
        if (runtime && runtime->finish)
            runtime->finish(runtime);
        if (runtime)
            runtime->walker.destroy(&runtime->walker);
        error_free(state->slots[type].early_error);
    }
    if (state->generated_walker)
        state->generated_walker->destroy(state->generated_walker);
    live_close(state->process);
    thread_identities_clear(&state->threads);
    free(state->description);
    free(state);
    map_remove(&self->states, pid, 0);
}

static void apply_to_runtimes(const struct runtimes *self, const struct process_runtimes *state,
                              const struct event *event)
{
    for (const struct slot *slot = state->slots; slot < state->slots + self->type_count; slot++) {
        if (slot->runtime && slot->runtime->apply)
            slot->runtime->apply(slot->runtime, event);
    }
}

void runtimes_apply(struct runtimes *runtimes, const struct event *event)
{
    struct process_runtimes *state = map_get_pointer(&runtimes->states, event->pid, 0);
    if (!state)
        return;
    state->has_execed = event->kind == EVENT_EXEC;
    /* Windows gives no other process an id that we hold open, and reports a start seconds late. */
    bool is_replaced = event->kind == EVENT_PROCESS && !state->process;
    bool is_fork = event->kind == EVENT_START && event->start.parent_pid &&
                   event->pid != event->start.parent_pid;
    if (event->kind == EVENT_EXEC || event->kind == EVENT_DETACH || is_replaced || is_fork)
        release(runtimes, event->pid);
    else if (event->kind == EVENT_EXIT)
        thread_identities_remove(&state->threads, event->tid);
    else if ((event->kind == EVENT_START || event->kind == EVENT_RENAME) && event->time)
        apply_to_runtimes(runtimes, state, event);
}

static void on_report(struct event_sink *sink, const struct event *event)
{
    struct runtimes *self = CONTAINER_OF(sink, struct runtimes, events);
    if (self->next_sink)
        self->next_sink->on_event(self->next_sink, event);
}

struct runtimes *runtimes_create(const struct tracker_options *options)
{
    struct runtimes *self = heap_allocate(1, sizeof(*self));
    *self = (struct runtimes){options->host,
                              options->search->log,
                              options->target,
                              options->delivery_delay,
                              options->plans,
                              options->engine,
                              .plan_advice = options->plan_advice,
                              .events = {on_report},
                              .next_sink = options->runtime_events,
                              .is_frugal = options->is_frugal};
    runtime_sessions_init(&self->sessions, self->target, options->system_walks_stacks, self->log,
                          &self->events);
    for (size_t type = 0; runtime_types[type]; type++, self->type_count++) {
        struct jit_symbols *symbols = jit_symbols_create();
        self->modules[type] = (struct runtime_module){
            .entry = {.module = runtime_types[type]->module,
                      .symbols = jit_symbols_provider(symbols)},
            .jit_symbols = symbols,
        };
    }
    return self;
}

void runtimes_destroy(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    runtimes->next_sink = NULL; /* it may be gone */
    runtimes_finish(runtimes);
    runtime_sessions_deinit(&runtimes->sessions);
    for (size_t type = 0; type < runtimes->type_count; type++)
        jit_symbols_destroy(runtimes->modules[type].jit_symbols);
    map_deinit(&runtimes->states);
    free(runtimes);
}

/* Before the sampling starts. */
static void prepare(struct runtimes *runtimes, const id_list *members)
{
    runtimes->is_prepared = true;
    array_each (pid, members)
        attach_early(runtimes, *pid);
    runtime_sessions_start(&runtimes->sessions, members);
}

bool runtimes_poll(struct runtimes *runtimes)
{
    bool is_urgent = false;
    runtime_sessions_poll(&runtimes->sessions);
    map_each (entry, &runtimes->states) {
        struct process_runtimes *state = entry->pointer;
        if (state->generated_walker)
            generated_walker_poll(state->generated_walker);
        for (size_t type = 0; type < runtimes->type_count; type++) {
            struct runtime *runtime = state->slots[type].runtime;
            if (runtime && runtime->poll)
                runtime->poll(runtime);
            if (runtime && runtime->has_new_plan)
                plans_publish(runtimes, state);
            is_urgent |= runtime && runtime->is_urgent;
        }
    }
    return is_urgent;
}

static void release_unlisted(struct runtimes *runtimes, const id_list *members, uint64_t delay)
{
    uint64_t now = host_now(runtimes->host);
    CLEANUP(map_deinit) struct map listed = id_set_of(members);
    AUTO_ARRAY id_list gone = {0};
    map_each (entry, &runtimes->states) {
        struct process_runtimes *state = entry->pointer;
        state->left_at = map_get(&listed, entry->first, 0) ? 0 : state->left_at ?: now;
        if (state->left_at && now >= state->left_at + delay)
            array_push(&gone, (uint32_t)entry->first);
    }
    array_each (pid, &gone)
        release(runtimes, *pid);
}

void runtimes_rescan(struct runtimes *runtimes, const id_list *members)
{
    if (!runtimes->is_prepared) {
        prepare(runtimes, members);
        return;
    }
    /* The last samples of a process, and their names, may still be on their way. */
    release_unlisted(runtimes, members,
                     MAX(runtimes->delivery_delay, runtime_sessions_delay(&runtimes->sessions)));
    AUTO_ARRAY id_list started = {0};
    runtime_sessions_find_new(&runtimes->sessions, members, &started);
    array_each (pid, &started)
        attach_early(runtimes, *pid);
    runtime_sessions_poll(&runtimes->sessions);
}

bool runtimes_are_present(const struct runtimes *runtimes)
{
    map_each (entry, &runtimes->states) {
        if (((const struct process_runtimes *)entry->pointer)->is_asked_about_frames)
            return true;
    }
    return false;
}

void runtimes_begin_file(struct runtimes *runtimes)
{
    /* Not every engine reports the exits of threads. A runtime names each anew at its next sample.
     */
    map_each (entry, &runtimes->states)
        thread_identities_clear(&((struct process_runtimes *)entry->pointer)->threads);
    for (size_t type = 0; type < runtimes->type_count; type++)
        jit_symbols_begin_generation(runtimes->modules[type].jit_symbols);
}

void runtimes_free_names(struct runtimes *runtimes, size_t open_count)
{
    for (size_t type = 0; type < runtimes->type_count; type++)
        jit_symbols_free_generations(runtimes->modules[type].jit_symbols, open_count);
}

void runtimes_finish(struct runtimes *runtimes)
{
    runtime_sessions_stop(&runtimes->sessions);
    release_unlisted(runtimes, &(id_list){0}, 0);
}
