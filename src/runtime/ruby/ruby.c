#include "runtime/ruby/ruby.h"

#include <stdlib.h>

#include "runtime/ruby/placement.h"
#include "runtime/ruby/yjit.h"

enum {
    /* If so many samples of Ruby's threads make no sense and none does, the layout is wrong. */
    MAX_INVALID_SAMPLES = 100,
};

struct ruby {
    struct runtime runtime;
    const struct runtime_host *host;
    const struct ruby_layout *layout;
    struct copy_plan plan;
    struct ruby_names names;
    struct ruby_placement placement;
    struct yjit yjit;
    bool has_valid_sample;
    unsigned invalid_samples;

    /* Of the sample at hand: */
    struct ruby_thread thread;
    struct ruby_frames frames;
};

static struct ruby *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct ruby, runtime);
}

static void check_layout(struct ruby *self)
{
    self->has_valid_sample |= self->thread.is_valid;
    if (self->thread.context && !self->has_valid_sample &&
        ++self->invalid_samples == MAX_INVALID_SAMPLES)
        log_warning(self->host->log,
                    "cannot read the Ruby frames of %s: its structures are not those of a release "
                    "of Ruby %u.%u; use a release, built with the default options",
                    self->host->description, self->layout->version / 100,
                    self->layout->version % 100);
}

static void enter(struct runtime *runtime, uint64_t time)
{
    (void)time;
    struct ruby *self = self_of(runtime);
    struct copied_items items = runtime->copied;
    self->thread = ruby_take_thread(&items, self->layout);
    self->frames.list.count = 0;
    if (self->thread.is_valid)
        ruby_take_frames(&items, self->layout, &self->frames);
    array_each (frame, &self->frames.list)
        yjit_note_code(&self->yjit, ruby_frame_has_code(frame) ? frame->jit_return : 0);
    check_layout(self);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    return yjit_step(&CONTAINER_OF(walker, struct ruby, runtime.walker)->yjit, frame, walk);
}

static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    struct ruby *self = self_of(runtime);
    if (!site->module || site->module->kind != MODULE_JIT ||
        !yjit_holds(&self->yjit, site->address))
        return false;
    *token = yjit_token(&self->yjit);
    return true;
}

static void splice_frames(struct runtime *runtime, const struct native_stack *stack,
                          struct splice *splice)
{
    struct ruby *self = self_of(runtime);
    struct ruby_frames frames = self->frames;
    if (frames.list.count &&
        yjit_is_pushing(&self->yjit, self->layout, stack, self->thread.frame)) {
        frames.list.items++;
        frames.list.count--;
    }
    ruby_placement_splice(&self->placement, &self->thread, &frames, stack, splice);
}

/* A thread blocks on the same condition whatever it waits for. Where several share a native thread,
 * that blocks on another. */
static bool is_own_condition(const struct ruby *self, uint64_t address)
{
    uint32_t size = self->layout->turn.condition_size;
    return !size || address - self->thread.condition < size;
}

/* It can also block on the GVL's mutex, and on the conditions by which a holder hands that over.
 * The engine may run the plan only once the wait has ended. */
static bool waits_for_gvl(const struct ruby *self, uint64_t address)
{
    const struct ruby_thread *thread = &self->thread;
    if (address - thread->gvl < self->layout->ractor.gvl_size)
        return true;
    /* From 3.3 on, one that is woken stays blocked until it is handed the GVL, all in one wait. */
    bool was_handed = self->layout->turn.condition_size && thread->holds_gvl;
    return is_own_condition(self, address) && !thread->was_woken &&
           (thread->is_queued || was_handed);
}

static uint64_t held_lock(struct runtime *runtime)
{
    const struct ruby_thread *thread = &self_of(runtime)->thread;
    return thread->holds_gvl ? thread->gvl : 0;
}

static void describe_wait(struct runtime *runtime, const struct event *event, struct wait *wait)
{
    (void)event;
    struct ruby *self = self_of(runtime);
    const struct ruby_thread *thread = &self->thread;
    if (!thread->is_valid || !wait->address || wait_is_for_cpu(wait->kind))
        return;
    if (waits_for_gvl(self, wait->address)) {
        wait->kind = WAIT_LOCK;
        wait->address = thread->gvl;
        wait->object = "GVL";
    } else if (thread->mutex && is_own_condition(self, wait->address)) {
        wait->kind = WAIT_LOCK;
        wait->address = thread->mutex;
    }
}

static void poll_runtime(struct runtime *runtime)
{
    struct ruby *self = self_of(runtime);
    ruby_names_sweep(&self->names, live_now(self->host->process));
}

static void destroy(struct frame_walker *walker)
{
    struct ruby *self = CONTAINER_OF(walker, struct ruby, runtime.walker);
    yjit_deinit(&self->yjit);
    ruby_frames_deinit(&self->frames);
    ruby_placement_deinit(&self->placement);
    ruby_names_deinit(&self->names);
    free(self);
}

struct runtime *ruby_create(const struct runtime_host *host, const struct ruby_binary *binary)
{
    struct ruby *self = heap_allocate(1, sizeof(*self));
    self->runtime = (struct runtime){.walker = {step, .destroy = destroy},
                                     .claim = claim,
                                     .enter = enter,
                                     .poll = poll_runtime,
                                     .plan = &self->plan,
                                     .splice = splice_frames,
                                     .describe_wait = describe_wait,
                                     .held_lock = held_lock};
    self->host = host;
    self->layout = binary->layout;
    self->names = (struct ruby_names){{host->process, binary->layout},
                                      host->names,
                                      {.landmark = binary->landmark},
                                      .cleared_at = live_now(host->process)};
    self->placement = (struct ruby_placement){host->process, &self->names, &self->yjit,
                                              .vm_function = binary->function};
    self->yjit = (struct yjit){host->process, host->names, .vm_function = binary->function};
    ruby_plan_frames(&self->plan, binary->layout, &binary->context);
    return &self->runtime;
}
