#include "collect/runtimes.h"

#include <errno.h>
#include <string.h>

#include "base/intern.h"
#include "base/wording.h"
#include "os/os.h"
#include "runtime/session.h"

#define MIN_RETRY (10 * MILLISECOND)
#define MAX_RETRY (2 * SECOND)

enum {
    RETRY_COST_RATIO =
        50, /* the vain searches for one runtime take at most this part of the time */
    HINTS_KNOWN = 1 << MAX_RUNTIME_TYPES,
};

/* One type of runtime in one process. */
struct slot {
    struct runtime_host host;
    struct runtime *runtime;
    bool has_warned_of_engine;
    uint64_t next_try;
    uint64_t retry_interval;
    bool was_hinted;
    bool has_failed;
};

struct runtime_state {
    char *description;
    struct live_process *process; /* NULL until a runtime is suspected */
    struct slot slots[MAX_RUNTIME_TYPES];
    bool has_unclaimed_code;
    bool has_execed;
    uint64_t departure; /* when it ceased to be a member, or 0 */
    struct map threads; /* tid -> its name's number, and in the upper half its own */
};

/* Holds the frames of one type of runtime, in every process. */
struct holder {
    struct loaded_module entry;
    struct jit_symbols *jit_symbols;
};

struct runtimes {
    struct locator locator;
    struct locator *inner;
    struct recording_output *output;
    const struct target *target;
    uint64_t delivery_delay; /* of the engine's samples */
    struct runtime_sessions sessions;
    size_t type_count;
    struct holder holders[MAX_RUNTIME_TYPES];
    struct map states;
    struct intern_table thread_names;
    bool has_warned_of_unclaimed_code;
    /* Of the last sample to be located: */
    struct runtime_state *sampled; /* NULL unless a runtime was ever suspected */
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    struct sample_context *context;
};

/* A runtime that we failed to read has had its own line. A child that a runtime forked in order to
 * start a program has left it before we can look. */
static void warn_of_unclaimed_code(struct runtimes *self, const struct runtime_state *runtime_state)
{
    bool is_explained = !runtime_state->has_unclaimed_code || self->has_warned_of_unclaimed_code;
    for (const struct slot *slot = runtime_state->slots;
         slot < runtime_state->slots + self->type_count; slot++)
        is_explained |=
            slot->has_failed || slot->runtime || (slot->was_hinted && runtime_state->has_execed);
    if (is_explained)
        return;
    self->has_warned_of_unclaimed_code = true;
    log_warning(&self->output->log, "%s runs generated code that it does not name; %s",
                runtime_state->description, wording_name_generated_code);
}

static void release(struct runtimes *self, uint32_t pid)
{
    struct runtime_state *runtime_state = map_get_pointer(&self->states, pid, 0);
    if (!runtime_state)
        return;
    warn_of_unclaimed_code(self, runtime_state);
    for (size_t type = 0; type < self->type_count; type++) {
        struct runtime *runtime = runtime_state->slots[type].runtime;
        if (runtime && runtime->finish)
            runtime->finish(runtime);
        if (runtime)
            runtime->walker.destroy(&runtime->walker);
    }
    live_close(runtime_state->process);
    map_deinit(&runtime_state->threads);
    free(runtime_state->description);
    free(runtime_state);
    map_remove(&self->states, pid, 0);
}

static void apply(struct locator *locator, const struct event *event)
{
    struct runtimes *self = CONTAINER_OF(locator, struct runtimes, locator);
    struct runtime_state *runtime_state = map_get_pointer(&self->states, event->pid, 0);
    if (runtime_state)
        runtime_state->has_execed = event->kind == EVENT_EXEC;
    /* Windows gives no other process an id that we hold open, and tells of a start seconds late. */
    bool is_replaced = event->kind == EVENT_PROCESS && runtime_state && !runtime_state->process;
    if (event->kind == EVENT_EXEC || is_replaced ||
        (event->kind == EVENT_START && event->start.parent_pid &&
         event->pid != event->start.parent_pid))
        release(self, event->pid);
    else if (event->kind == EVENT_EXIT && runtime_state)
        map_remove(&runtime_state->threads, event->tid, 0);
    self->inner->apply(self->inner, event);
}

static void enter(struct runtimes *self, struct runtime *runtime)
{
    const char *name = runtime->enter ? runtime->enter(runtime, self->tid, self->time) : NULL;
    if (!name || !*name)
        return;
    uint64_t known = map_get(&self->sampled->threads, self->tid, 0);
    if (!known || strcmp(intern_get(&self->thread_names, (uint32_t)known), name) != 0) {
        struct thread thread = {self->pid, self->tid, name, self->context->process_name};
        uint64_t number = recording_writer_add_thread(recording_output_lock(self->output), &thread);
        recording_output_unlock(self->output);
        known = number << 32 | intern_string(&self->thread_names, name);
        map_put(&self->sampled->threads, self->tid, 0, known);
    }
    self->context->thread = (uint32_t)(known >> 32);
}

static bool locate(struct locator *locator, const struct event *event,
                   struct sample_context *context)
{
    struct runtimes *self = CONTAINER_OF(locator, struct runtimes, locator);
    if (!self->inner->locate(self->inner, event, context))
        return false;
    self->sampled = map_get_pointer(&self->states, event->pid, 0);
    self->pid = event->pid;
    self->tid = event->tid;
    self->time = event->time;
    self->context = context;
    for (size_t type = 0; self->sampled && type < self->type_count; type++) {
        if (self->sampled->slots[type].runtime)
            enter(self, self->sampled->slots[type].runtime);
    }
    return true;
}

static uint64_t hints_of(struct runtimes *self, struct loaded_module *entry)
{
    if (entry->hints)
        return entry->hints;
    entry->hints = HINTS_KNOWN;
    const struct runtime_type *owner = runtime_type_by_library(module_name(&entry->module));
    for (size_t type = 0; type < self->type_count; type++)
        entry->hints |= (runtime_types[type] == owner) << type;
    return entry->hints;
}

static struct runtime_state *meet(struct runtimes *self, uint32_t pid, const char *name)
{
    struct runtime_state *runtime_state = heap_allocate(1, sizeof(*runtime_state));
    runtime_state->description = heap_format("%s (pid %u)", name, pid);
    map_put_pointer(&self->states, pid, 0, runtime_state);
    return runtime_state;
}

static struct error *attach(struct runtimes *self, struct runtime_state *runtime_state, size_t type)
{
    struct slot *slot = &runtime_state->slots[type];
    if (!runtime_state->process) {
        struct error *error = live_open(self->pid, &runtime_state->process);
        /* Generated code alone does not tell which runtime we are missing. */
        if (error && slot->was_hinted)
            return error;
        error_free(error);
        if (!runtime_state->process)
            return NULL;
    }
    slot->host = (struct runtime_host){
        runtime_state->process, runtime_state->description,        self->holders[type].jit_symbols,
        &self->output->log,     runtime_state->has_unclaimed_code, self->sessions.by_type[type]};
    return runtime_types[type]->attach(&slot->host, &slot->runtime);
}

static void try_to_attach(struct runtimes *self, size_t type, bool is_hinted)
{
    struct slot *slot = &self->sampled->slots[type];
    if (is_hinted && !slot->was_hinted)
        *slot = (struct slot){.was_hinted = true, .has_failed = slot->has_failed};
    if (slot->has_failed || self->time < slot->next_try)
        return;
    slot->retry_interval = MIN(MAX(2 * slot->retry_interval, MIN_RETRY), MAX_RETRY);
    uint64_t began = os_monotonic_time();
    struct error *error = attach(self, self->sampled, type);
    /* A search can take longer than the interval, and we would then never catch up. */
    uint64_t cost = is_hinted ? 0 : os_monotonic_time() - began;
    slot->next_try = self->time + MAX(slot->retry_interval, cost * RETRY_COST_RATIO);
    slot->has_failed = error;
    if (error && error->code != ESRCH) {
        AUTO_FREE char *cause = error_flatten(error);
        log_warning(&self->output->log, "cannot read the %s frames of %s: %s",
                    runtime_types[type]->title, self->sampled->description, cause);
    }
    error_free(error);
    if (slot->runtime)
        enter(self, slot->runtime);
}

static struct loaded_module *hand_over(struct runtimes *self, size_t type)
{
    struct slot *slot = &self->sampled->slots[type];
    if (runtime_types[type]->needs_stack_bytes && !self->context->has_user_stack &&
        !slot->has_warned_of_engine) {
        slot->has_warned_of_engine = true;
        log_warning(&self->output->log,
                    "Windows cannot walk the %s frames of %s: record with --engine suspend",
                    runtime_types[type]->title, self->sampled->description);
    }
    self->holders[type].entry.walker = &slot->runtime->walker;
    return &self->holders[type].entry;
}

static struct loaded_module *find(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct runtimes *self = CONTAINER_OF(locator, struct runtimes, locator);
    struct loaded_module *entry = self->inner->find(self->inner, address, offset);
    uint64_t hints = entry ? hints_of(self, entry) & ~HINTS_KNOWN : 0;
    bool is_generated = entry && entry->module.kind == MODULE_JIT;
    if (!self->sampled && !hints && !is_generated)
        return entry;
    if (!self->sampled)
        self->sampled = meet(self, self->pid, self->context->process_name);
    struct code_site site = {address, entry ? &entry->module : NULL, *offset};
    for (size_t type = 0; type < self->type_count; type++) {
        struct slot *slot = &self->sampled->slots[type];
        if (!slot->runtime && (is_generated || hints >> type & 1))
            try_to_attach(self, type, hints >> type & 1);
        if (slot->runtime && slot->runtime->claim(slot->runtime, &site, offset))
            return hand_over(self, type);
    }
    self->sampled->has_unclaimed_code |= is_generated;
    *offset = site.offset;
    return entry;
}

static struct loaded_module *find_in_kernel(struct locator *locator, uint64_t address,
                                            uint64_t *offset)
{
    struct locator *inner = CONTAINER_OF(locator, struct runtimes, locator)->inner;
    return inner->find_in_kernel(inner, address, offset);
}

static struct loaded_module *find_data(struct locator *locator, uint64_t address, uint64_t *offset)
{
    struct locator *inner = CONTAINER_OF(locator, struct runtimes, locator)->inner;
    return inner->find_data ? inner->find_data(inner, address, offset) : NULL;
}

struct runtimes *runtimes_create(struct locator *inner, struct recording_output *output,
                                 const struct target *target, const struct event_source *source)
{
    struct runtimes *self = heap_allocate(1, sizeof(*self));
    *self = (struct runtimes){
        {apply, locate, find, find_in_kernel, find_data}, inner, .output = output, .target = target,
        .delivery_delay = source->delivery_delay,
    };
    runtime_sessions_init(&self->sessions, target, source->system_walks_stacks, &output->log);
    for (size_t type = 0; runtime_types[type]; type++, self->type_count++) {
        struct jit_symbols *symbols = jit_symbols_create();
        self->holders[type] = (struct holder){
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
        jit_symbols_destroy(runtimes->holders[type].jit_symbols);
    map_deinit(&runtimes->states);
    intern_deinit(&runtimes->thread_names);
    free(runtimes);
}

struct locator *runtimes_locator(struct runtimes *runtimes)
{
    return &runtimes->locator;
}

static void attach_early(struct runtimes *self, uint32_t pid)
{
    struct runtime_state *runtime_state = map_get_pointer(&self->states, pid, 0);
    struct live_process *process = runtime_state ? runtime_state->process : NULL;
    if (!process)
        error_free(live_open(pid, &process));
    bool is_kept = runtime_state && runtime_state->process;
    for (size_t type = 0; process && type < self->type_count; type++) {
        if (!runtime_types[type]->attaches_early ||
            (runtime_types[type]->attaching_has_cost && target_is_system(self->target)) ||
            (runtime_state &&
             (runtime_state->slots[type].runtime || runtime_state->slots[type].has_failed)) ||
            !runtime_is_loaded(runtime_types[type], process))
            continue;
        runtime_state = runtime_state ?: meet(self, pid, process->name);
        runtime_state->process = process;
        is_kept = true;
        /* It fails again at the first sample, and is told of then. */
        error_free(attach(self, runtime_state, type));
    }
    if (!is_kept)
        live_close(process);
}

void runtimes_prepare(struct runtimes *runtimes, const id_list *members)
{
    array_each (pid, members)
        attach_early(runtimes, *pid);
    runtime_sessions_start(&runtimes->sessions, members);
}

bool runtimes_poll(struct runtimes *runtimes)
{
    bool is_urgent = false;
    runtime_sessions_poll(&runtimes->sessions);
    map_each (entry, &runtimes->states) {
        struct runtime_state *runtime_state = entry->pointer;
        for (size_t type = 0; type < runtimes->type_count; type++) {
            struct runtime *runtime = runtime_state->slots[type].runtime;
            if (runtime && runtime->poll)
                runtime->poll(runtime);
            is_urgent |= runtime && runtime->is_urgent;
        }
    }
    return is_urgent;
}

static void release_departed(struct runtimes *runtimes, const id_list *members, uint64_t delay)
{
    uint64_t now = os_monotonic_time();
    CLEANUP(map_deinit) struct map listed = {0};
    array_each (pid, members)
        map_put(&listed, *pid, 0, true);
    AUTO_ARRAY id_list gone = {0};
    map_each (entry, &runtimes->states) {
        struct runtime_state *runtime_state = entry->pointer;
        runtime_state->departure = map_get(&listed, entry->first, 0) ? 0 : runtime_state->departure ?: now;
        if (runtime_state->departure && now >= runtime_state->departure + delay)
            array_push(&gone, (uint32_t)entry->first);
    }
    array_each (pid, &gone)
        release(runtimes, *pid);
}

void runtimes_rescan(struct runtimes *runtimes, const id_list *members)
{
    /* The last samples of a process, and their names, may still be on their way. */
    release_departed(runtimes, members,
                     MAX(runtimes->delivery_delay, runtime_sessions_delay(&runtimes->sessions)));
    AUTO_ARRAY id_list started = {0};
    runtime_sessions_find_new(&runtimes->sessions, members, &started);
    array_each (pid, &started)
        attach_early(runtimes, *pid);
    runtime_sessions_poll(&runtimes->sessions);
}

bool runtimes_are_present(const struct runtimes *runtimes)
{
    return runtimes->states.count;
}

void runtimes_forget_numbers(struct runtimes *runtimes)
{
    map_each (entry, &runtimes->states)
        map_deinit(&((struct runtime_state *)entry->pointer)->threads);
    intern_deinit(&runtimes->thread_names);
    for (size_t type = 0; type < runtimes->type_count; type++)
        jit_symbols_begin_generation(runtimes->holders[type].jit_symbols);
}

void runtimes_free_names(struct runtimes *runtimes, size_t open_count)
{
    for (size_t type = 0; type < runtimes->type_count; type++)
        jit_symbols_free_generations(runtimes->holders[type].jit_symbols, open_count);
}

void runtimes_finish(struct runtimes *runtimes)
{
    runtime_sessions_stop(&runtimes->sessions);
    release_departed(runtimes, &(id_list){0}, 0);
}
