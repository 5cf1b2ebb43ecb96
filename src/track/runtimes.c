#include "track/runtimes.h"

#include <errno.h>
#include <string.h>

#include "base/map.h"
#include "base/wording.h"
#include "runtime/generated/walker.h"
#include "runtime/plan_builder.h"
#include "runtime/session.h"
#include "track/compiled_runtime.h"

#define MIN_RETRY (10 * MILLISECOND)
#define MAX_RETRY (2 * SECOND)
/* A runtime may come to know better what lies at an address, and notes when its code last ran. */
#define MAX_FRAME_AGE (25 * MILLISECOND)

enum {
    /* The failed searches for one runtime take at most this part of the time. */
    RETRY_COST_RATIO = 50,
    HINTS_KNOWN = 1 << MAX_RUNTIME_TYPES,
};

/* One type of runtime in one process. */
struct slot {
    struct runtime_host host;
    struct runtime *runtime;
    uint64_t plan_id; /* of its part of the plan that the engine has, or 0 */
    bool has_warned_of_engine;
    uint64_t next_try;
    uint64_t retry_interval;
    bool was_hinted;
    bool has_failed;
    struct error *early_error; /* of a compiled runtime, until its process is sampled */
};

struct process_runtimes {
    struct runtimes *owner;
    uint32_t pid;
    char *description;
    struct live_process *process;          /* NULL until a runtime is suspected */
    struct frame_walker *generated_walker; /* NULL until it is needed */
    struct slot slots[MAX_RUNTIME_TYPES];
    /* Otherwise it has only a compiled runtime, and its samples are walked as native ones are. */
    bool is_asked_about_frames;
    bool has_unclaimed_code;
    bool has_execed;
    bool has_plan;
    uint64_t attached_at; /* just after the sample for which the last runtime was found */
    uint64_t left_at;     /* when it ceased to be a member, or 0 */
    struct map threads;   /* tid -> thread_identity, for those that a runtime names */
};

/* Holds the frames of one type of runtime, in every process. */
struct runtime_module {
    struct loaded_module entry;
    struct jit_symbols *jit_symbols;
    bool has_warned_of_plan;
};

struct runtimes {
    struct host *host;
    struct log *log;
    const struct target *target;
    uint64_t delivery_delay; /* of the engine's samples */
    struct plan_sink *plans;
    const char *engine;
    const char *plan_advice;
    struct runtime_sessions sessions;
    size_t type_count;
    struct runtime_module modules[MAX_RUNTIME_TYPES];
    struct map states;
    bool is_prepared;
    bool has_warned_of_unclaimed_code;
};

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

/* A server's workers would each say the same, so it is said once for a type of runtime. */
static void warn_of_plan(struct runtimes *self, const struct process_runtimes *state, size_t type)
{
    const char *frames = runtime_types[type]->needs_plan_for;
    if (self->modules[type].has_warned_of_plan || !frames || !self->engine)
        return;
    self->modules[type].has_warned_of_plan = true;
    if (self->plans)
        log_warning(self->log,
                    "the %s engine has no room left to copy %s of %s: record fewer processes",
                    self->engine, frames, state->description);
    else
        log_warning(self->log, "the %s engine cannot copy %s of %s: %s", self->engine, frames,
                    state->description, self->plan_advice);
}

/* Gives the engine the plans of all of the process's runtimes, as one. */
static void publish_plans(struct runtimes *self, struct process_runtimes *state)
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

static void enter(struct snapshot *snapshot, size_t type)
{
    const struct slot *slot = &snapshot->runtimes->slots[type];
    struct runtime *runtime = slot->runtime;
    runtime->copied = slot->plan_id ? copied_items_of_part(snapshot->copied, slot->plan_id)
                                    : (struct copied_items){0};
    if (runtime->plan && !slot->plan_id && !runtime->has_new_plan)
        warn_of_plan(snapshot->runtimes->owner, snapshot->runtimes, type);
    if (runtime->enter)
        runtime->enter(runtime, snapshot->time);
    snapshot->same_code_since = MAX(snapshot->same_code_since, runtime->same_code_since);
    /* A walk that is repeated comes after later samples, and keeps the name from its first try. */
    if (!runtime->name_thread || snapshot->has_asked_for_name)
        return;
    snapshot->has_asked_for_name = true;
    struct thread thread = snapshot->thread->thread;
    thread.name = runtime->name_thread(runtime, &thread, snapshot->time);
    if (!thread.name || !*thread.name)
        return;
    struct map *threads = &snapshot->runtimes->threads;
    struct thread_identity *identity = map_get_pointer(threads, thread.tid, 0);
    if (!identity || strcmp(identity->thread.name, thread.name) != 0) {
        thread_identity_release(identity);
        identity = thread_identity_create(thread);
        map_put_pointer(threads, thread.tid, 0, identity);
    }
    thread_identity_retain(identity);
    thread_identity_release(snapshot->thread);
    snapshot->thread = identity;
}

void runtimes_begin_walk(struct runtimes *runtimes, struct snapshot *snapshot)
{
    struct process_runtimes *state =
        map_get_pointer(&runtimes->states, snapshot->thread->thread.pid, 0);
    state = state && state->is_asked_about_frames ? state : NULL;
    /* Since an earlier walk of this sample, its process may have been released. */
    snapshot->may_use_runtimes = state || !snapshot->runtimes;
    snapshot->runtimes = state;
    if (state)
        snapshot->same_code_since =
            MAX(state->attached_at, snapshot->time - MIN(snapshot->time, MAX_FRAME_AGE));
    for (size_t type = 0; state && type < runtimes->type_count; type++) {
        if (state->slots[type].runtime)
            enter(snapshot, type);
    }
}

static uint64_t hints_of(struct runtimes *self, struct loaded_module *entry)
{
    if (entry->runtime_hints)
        return entry->runtime_hints;
    entry->runtime_hints = HINTS_KNOWN;
    const struct runtime_type *owner = runtime_type_by_library(module_name(&entry->module));
    for (size_t type = 0; type < self->type_count; type++)
        entry->runtime_hints |= (runtime_types[type] == owner) << type;
    return entry->runtime_hints;
}

static struct process_runtimes *find_or_add(struct runtimes *self, uint32_t pid, const char *name)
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
                                       .follows_plans = self->plans};
    struct error *error = runtime_types[type]->attach(&slot->host, &slot->runtime);
    if (slot->runtime && slot->runtime->plan)
        publish_plans(self, state);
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
    struct process_runtimes *state = find_or_add(runtimes, process->pid, process->name);
    struct slot *slot = &state->slots[type];
    if (!slot->runtime && !slot->has_failed && !entry->is_loading) {
        slot->host = (struct runtime_host){.description = state->description,
                                           .log = runtimes->log,
                                           .follows_plans = runtimes->plans,
                                           .binary = {entry->walker, -mapping->bias}};
        slot->early_error = runtime_types[type]->attach(&slot->host, &slot->runtime);
        slot->has_failed = !slot->runtime;
        publish_plans(runtimes, state);
    }
    if (!snapshot)
        return;
    snapshot->binary_plan_id = slot->plan_id;
    report_failure(runtimes, state, type, slot->early_error);
    slot->early_error = NULL;
    if (slot->runtime && !slot->plan_id)
        warn_of_plan(runtimes, state, type);
}

static void try_to_attach(struct runtimes *self, struct snapshot *snapshot, size_t type,
                          bool is_hinted)
{
    struct slot *slot = &snapshot->runtimes->slots[type];
    if (is_hinted && !slot->was_hinted)
        *slot = (struct slot){.was_hinted = true, .has_failed = slot->has_failed};
    if (slot->has_failed || snapshot->time < slot->next_try)
        return;
    slot->retry_interval = MIN(MAX(2 * slot->retry_interval, MIN_RETRY), MAX_RETRY);
    uint64_t began = host_now(self->host);
    struct error *error = attach(self, snapshot->runtimes, type);
    /* A search can take longer than the interval, and we would then never catch up. */
    uint64_t cost = is_hinted ? 0 : host_now(self->host) - began;
    slot->next_try = snapshot->time + MAX(slot->retry_interval, cost * RETRY_COST_RATIO);
    slot->has_failed = error;
    report_failure(self, snapshot->runtimes, type, error);
    if (!slot->runtime)
        return;
    snapshot->runtimes->attached_at = snapshot->time + 1;
    enter(snapshot, type);
}

static void borrow_from_relative(struct runtimes *self, struct snapshot *snapshot, size_t type)
{
    if (!snapshot->copied.left)
        return;
    map_each (entry, &self->states) {
        struct process_runtimes *relative = entry->pointer;
        const struct slot *slot = &relative->slots[type];
        if (slot->plan_id && slot->runtime->serves_forks &&
            copied_items_of_part(snapshot->copied, slot->plan_id).is_present) {
            snapshot->runtimes = relative;
            enter(snapshot, type);
            return;
        }
    }
}

static void warn_of_engine(struct runtimes *self, const struct snapshot *snapshot, size_t type)
{
    struct slot *slot = &snapshot->runtimes->slots[type];
    if (runtime_types[type]->needs_stack_bytes && !snapshot->has_user_stack &&
        !slot->has_warned_of_engine) {
        slot->has_warned_of_engine = true;
        log_warning(self->log,
                    "Windows cannot walk the %s frames of %s: record with --engine suspend",
                    runtime_types[type]->title, snapshot->runtimes->description);
    }
}

/* For code whose frames no runtime knows. The module's own walker serves if the process is closed
 * to us. */
static void choose_generated_walker(struct process_runtimes *state,
                                    const struct loaded_module *entry, struct frame_walker **walker)
{
    if (!entry || !entry->is_sysv_jit || !state->process)
        return;
    if (!state->generated_walker)
        state->generated_walker = generated_walker_create(state->process);
    *walker = state->generated_walker;
}

/* If the runtime claims the code, this sets the frame's location and its walker. */
static bool offer(struct runtimes *runtimes, struct snapshot *snapshot, size_t type,
                  uint64_t address, struct code_location *location, struct frame_walker **walker)
{
    struct runtime *runtime = snapshot->runtimes->slots[type].runtime;
    struct loaded_module *entry = location->module;
    struct code_site site = {address, entry ? &entry->module : NULL, location->offset};
    uint64_t token = site.offset;
    if (!runtime || !runtime->claim || !runtime->claim(runtime, &site, &token))
        return false;
    warn_of_engine(runtimes, snapshot, type);
    if (runtime->walker.step)
        *walker = &runtime->walker;
    else
        choose_generated_walker(snapshot->runtimes, entry, walker);
    *location = (struct code_location){&runtimes->modules[type].entry, token};
    return true;
}

struct code_location runtimes_claim(struct runtimes *runtimes, struct snapshot *snapshot,
                                    uint64_t address, struct code_location mapped,
                                    struct frame_walker **walker)
{
    struct loaded_module *entry = mapped.module;
    uint64_t hints = entry ? hints_of(runtimes, entry) & ~HINTS_KNOWN : 0;
    bool is_generated = entry && entry->module.kind == MODULE_JIT;
    if (!snapshot->runtimes && !hints && !is_generated)
        return mapped;
    if (!snapshot->runtimes) {
        snapshot->runtimes = find_or_add(runtimes, snapshot->thread->thread.pid,
                                         snapshot->thread->thread.process_name);
        snapshot->runtimes->is_asked_about_frames = true;
    }
    /* Code that is known to be one runtime's is no reason to keep looking for the others. The last
     * type takes any code, and so tells nothing. */
    for (size_t type = 0; is_generated && type + 1 < runtimes->type_count; type++) {
        if (offer(runtimes, snapshot, type, address, &mapped, walker))
            return mapped;
    }
    for (size_t type = 0; type < runtimes->type_count; type++) {
        bool is_suspected = !runtime_types[type]->compiled && (is_generated || hints >> type & 1);
        if (is_suspected && !snapshot->runtimes->slots[type].runtime)
            try_to_attach(runtimes, snapshot, type, hints >> type & 1);
        if (is_suspected && !snapshot->runtimes->slots[type].runtime &&
            !snapshot->runtimes->has_plan)
            borrow_from_relative(runtimes, snapshot, type);
        if (offer(runtimes, snapshot, type, address, &mapped, walker))
            return mapped;
    }
    snapshot->runtimes->has_unclaimed_code |= is_generated;
    choose_generated_walker(snapshot->runtimes, entry, walker);
    return mapped;
}

bool runtimes_next_attached(const struct snapshot *snapshot, struct attached_runtime *attached)
{
    const struct process_runtimes *state = snapshot->may_use_runtimes ? snapshot->runtimes : NULL;
    for (size_t type = attached->next; state && type < state->owner->type_count; type++) {
        const struct slot *slot = &state->slots[type];
        if (!slot->runtime)
            continue;
        *attached = (struct attached_runtime){slot->runtime, &state->owner->modules[type].entry,
                                              slot->plan_id, type + 1};
        return true;
    }
    return false;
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
                              .plan_advice = options->plan_advice};
    runtime_sessions_init(&self->sessions, self->target, options->system_walks_stacks, self->log);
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
    runtimes_finish(runtimes);
    runtime_sessions_deinit(&runtimes->sessions);
    for (size_t type = 0; type < runtimes->type_count; type++)
        jit_symbols_destroy(runtimes->modules[type].jit_symbols);
    map_deinit(&runtimes->states);
    free(runtimes);
}

static void attach_early(struct runtimes *self, uint32_t pid)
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
        state = find_or_add(self, pid, process->name);
        state->is_asked_about_frames = true;
        state->process = process;
        is_kept = true;
        /* It fails again at the first sample, and is warned of then. */
        error_free(attach(self, state, type));
    }
    if (!is_kept)
        live_close(process);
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
                publish_plans(runtimes, state);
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

void runtimes_leave_engine(struct runtimes *runtimes)
{
    map_each (entry, &runtimes->states)
        ((struct process_runtimes *)entry->pointer)->has_plan = false;
    runtimes->plans = NULL;
    runtimes->engine = NULL;
}

void runtimes_finish(struct runtimes *runtimes)
{
    runtime_sessions_stop(&runtimes->sessions);
    release_unlisted(runtimes, &(id_list){0}, 0);
}
