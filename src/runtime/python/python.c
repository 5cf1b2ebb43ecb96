#include "runtime/python/python.h"

#include "runtime/python/code_objects.h"
#include "runtime/python/placement.h"

enum {
    /* No less than struct _gil_runtime_state (Include/internal/pycore_gil.h), with its conditions
     * and mutexes. Nothing that a thread can wait on follows it. */
    GIL_SIZE = 224,
    MAX_INTERPRETERS = 256,
};

struct python {
    struct runtime runtime;
    struct live_process *process;
    struct python_layout layout;
    struct copy_plan plan;
    struct interpreter_loop loop;
    struct code_objects code_objects;
    ARRAY(uint64_t) gils;
    bool has_read_gils; /* since the last poll */
    /* Of the sample at hand: */
    python_frames frames;
    ARRAY(struct interpreted_frame) named;
};

static struct python *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct python, runtime);
}

static void enter(struct runtime *runtime, uint64_t time)
{
    self_of(runtime)->code_objects.time = time;
}

static void splice_frames(struct runtime *runtime, const struct native_stack *walked,
                          struct splice *splice)
{
    struct python *self = self_of(runtime);
    bool is_whole = python_frames_read(&self->layout, runtime->copied, &self->frames);
    struct native_stack stack = *walked;
    bool is_switching = python_cut_at_switch(&self->loop, &stack, splice);
    if (is_whole && self->frames.count) {
        python_end_at_greenlet(&self->frames, &self->loop, &stack, splice);
        python_keep_own_frames(&self->layout, &self->frames, &self->loop, &stack);
    }
    if (!self->frames.count) {
        splice_note_missing_frames(splice, &stack, &self->loop);
        return;
    }
    self->named.count = 0;
    array_each (frame, &self->frames) {
        uint64_t token = frame->is_on_stack ? 0 : code_objects_token(&self->code_objects, frame);
        array_push(&self->named, (struct interpreted_frame){
                                     token, frame->is_entry,
                                     frame->is_on_stack && !is_switching ? frame->address : 0});
    }
    splice_interpreted_frames(splice, &stack, &self->loop, self->named.items, self->named.count,
                              !is_whole);
    python_drop_trampolines(&stack, splice);
}

/* From 3.12 each interpreter may have its own. Those of a process that has gone are kept. */
static void read_gils(struct python *self)
{
    const struct python_offsets *at = &self->layout.offsets;
    uint64_t interpreter =
        live_peek_word(self->process, self->layout.runtime + at->runtime_interpreters);
    self->has_read_gils = true;
    if (interpreter)
        self->gils.count = 0;
    for (; interpreter && self->gils.count < MAX_INTERPRETERS;
         interpreter = live_peek_word(self->process, interpreter + at->interpreter_next))
        array_push(&self->gils,
                   at->runtime_gil
                       ? self->layout.runtime + at->runtime_gil
                       : live_peek_word(self->process, interpreter + at->interpreter_gil));
}

static void describe_wait(struct runtime *runtime, const struct event *event, struct wait *wait)
{
    (void)event;
    struct python *self = self_of(runtime);
    if (!wait->address || wait_is_for_cpu(wait->kind))
        return;
    if (!self->has_read_gils)
        read_gils(self);
    array_each (gil, &self->gils) {
        if (*gil && wait->address - *gil < GIL_SIZE) {
            wait->kind = WAIT_LOCK;
            wait->address = *gil;
            wait->object = "GIL";
            return;
        }
    }
}

static uint64_t held_lock(struct runtime *runtime)
{
    return python_frames_held_gil(runtime->copied);
}

static void poll_runtime(struct runtime *runtime)
{
    self_of(runtime)->has_read_gils = false;
    code_objects_sweep(&self_of(runtime)->code_objects);
}

static void destroy(struct frame_walker *walker)
{
    struct python *self = CONTAINER_OF(walker, struct python, runtime.walker);
    interpreter_loop_deinit(&self->loop);
    code_objects_clear(&self->code_objects);
    array_deinit(&self->gils);
    array_deinit(&self->frames);
    array_deinit(&self->named);
    free(self);
}

struct runtime *python_create(const struct runtime_host *host, const struct python_layout *layout)
{
    struct python *self = heap_allocate(1, sizeof(*self));
    *self = (struct python){
        .runtime = {.walker.destroy = destroy,
                    .enter = enter,
                    .poll = poll_runtime,
                    .plan = &self->plan,
                    .serves_forks = python_fingerprints_have_texts(layout),
                    .splice = splice_frames,
                    .describe_wait = describe_wait,
                    .held_lock = held_lock},
        .process = host->process,
        .layout = *layout,
        .loop.address = layout->loop,
        .code_objects = {host->process, &self->layout, .names = host->names},
    };
    python_frames_plan(layout, &self->plan);
    return &self->runtime;
}

struct error *python_attach(const struct runtime_host *host, struct runtime **runtime)
{
    struct python_layout layout;
    TRY(python_layout_read(host->process, &layout));
    if (!layout.minor)
        return NULL;
    *runtime = python_create(host, &layout);
    log_info(host->log, "%s runs CPython 3.%u%s", host->description, layout.minor,
             layout.is_free_threaded ? ", free-threaded" : "");
    return NULL;
}
