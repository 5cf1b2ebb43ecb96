/* Lets the runtimes answer for the thread and the frames of one sample. */
#include <string.h>

#include "runtime/generated/walker.h"
#include "track/runtimes/attach.h"
#include "track/runtimes/plans.h"

/* A runtime may come to know better what lies at an address, and notes when its code last ran. */
#define MAX_FRAME_AGE (25 * MILLISECOND)

enum {
    HINTS_KNOWN = 1 << MAX_RUNTIME_TYPES,
};

static void enter(struct snapshot *snapshot, size_t type)
{
    const struct slot *slot = &snapshot->runtimes->slots[type];
    struct runtime *runtime = slot->runtime;
    runtime->copied = slot->plan_id ? copied_items_of_part(snapshot->copied, slot->plan_id)
                                    : (struct copied_items){0};
    if (runtime->plan && !slot->plan_id && !runtime->has_new_plan)
        plans_warn_of_missing(snapshot->runtimes->owner, snapshot->runtimes, type);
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

/* The one that was attached to first is most likely the parent, which outlives its workers. */
static void borrow_from_relative(struct runtimes *self, struct snapshot *snapshot, size_t type)
{
    if (!snapshot->copied.left)
        return;
    struct process_runtimes *oldest = NULL;
    map_each (entry, &self->states) {
        struct process_runtimes *relative = entry->pointer;
        const struct slot *slot = &relative->slots[type];
        if (slot->plan_id && slot->runtime->serves_forks &&
            (!oldest || relative->attached_at < oldest->attached_at) &&
            copied_items_of_part(snapshot->copied, slot->plan_id).is_present)
            oldest = relative;
    }
    if (!oldest)
        return;
    snapshot->runtimes = oldest;
    enter(snapshot, type);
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
        snapshot->runtimes = attach_find_or_add_state(runtimes, snapshot->thread->thread.pid,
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
        if (is_suspected && !snapshot->runtimes->slots[type].runtime &&
            attach_for_sample(runtimes, snapshot, type, hints >> type & 1))
            enter(snapshot, type);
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
