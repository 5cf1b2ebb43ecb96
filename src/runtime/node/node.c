#include "runtime/node/node.h"

#include "runtime/node/tokens.h"
#include "runtime/node/unread.h"
#include "runtime/perfmap/perfmap.h"

/* Samples are read sooner for so long after one in new code, whose inlined calls it lacks. */
#define URGENT_TIME (200 * MILLISECOND)

struct node {
    struct runtime runtime;
    struct copy_plan plan;
    struct v8_walker walker;
    const struct runtime_host *host;
    bool has_warned;
};

static struct v8_walker *walker_of(struct runtime *runtime)
{
    return &CONTAINER_OF(runtime, struct node, runtime)->walker;
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    return v8_walker_step(walker_of(CONTAINER_OF(walker, struct runtime, walker)), frame, walk);
}

/* The step gives the frame its name. */
static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    struct v8_walker *walker = walker_of(runtime);
    if (!site->module || !v8_walker_holds(walker, site->address, site->module->kind != MODULE_JIT))
        return false;
    *token = v8_token_of_function(walker, 0, CODE_PLAIN);
    return true;
}

static void enter(struct runtime *runtime, uint64_t time)
{
    v8_walker_enter(walker_of(runtime), time, runtime->copied);
}

/* The interpreter is a builtin, and is known only by its name. */
static void warn_of_nameless_builtins(struct node *self)
{
    const struct v8_isolates *isolates = &self->walker.isolates;
    if (!isolates->builtins.count || isolates->names || self->has_warned)
        return;
    self->has_warned = true;
    log_warning(self->host->log,
                "cannot find the names of V8's builtins in %s, so its interpreted functions read "
                "[builtin]: start it with --always-sparkplug, or use a later stackout",
                self->host->description);
}

static void poll_runtime(struct runtime *runtime)
{
    struct v8_walker *walker = walker_of(runtime);
    warn_of_nameless_builtins(CONTAINER_OF(runtime, struct node, runtime));
    v8_walker_poll(walker);
    runtime->is_urgent =
        walker->new_code_at && live_now(walker->heap.process) < walker->new_code_at + URGENT_TIME;
}

static void destroy(struct frame_walker *walker)
{
    struct node *self = CONTAINER_OF(walker, struct node, runtime.walker);
    v8_walker_deinit(&self->walker);
    free(self);
}

struct runtime *node_create(const struct runtime_host *host, const struct v8_layout *layout,
                            const struct thread_variable *isolate)
{
    struct node *self = heap_allocate(1, sizeof(*self));
    self->runtime = (struct runtime){
        {step, .destroy = destroy}, claim, enter, poll_runtime, .plan = &self->plan};
    self->host = host;
    v8_frames_write_plan(&self->plan, layout, isolate);
    v8_walker_init(&self->walker, host->process, host->names, layout);
    if (host->follows_plans)
        v8_code_space_index(&self->walker.code_space);
    return &self->runtime;
}

const char *const node_libraries[] = {"libnode.so*", "libnode.dll", "node",
                                      "nodejs",      "node.exe",    NULL};

bool node_is_linked_in(struct live_process *process)
{
    return v8_layout_is_in(process, live_program_pattern(process));
}

static struct error *attach(const struct runtime_host *host, struct runtime **runtime)
{
    struct live_process *process = host->process;
    const char *binary =
        live_find_first_library(process, node_libraries) ?: live_program_pattern(process);
    struct v8_layout layout;
    TRY(v8_layout_read(&layout, process, binary, host->log));
    if (!layout.major)
        return NULL;
    struct thread_variable isolate;
    enum thread_local_search search = v8_frames_find_isolate(process, &layout, &isolate);
    if (search == THREAD_LOCAL_NOT_LOADED)
        return error_new("this build keeps its isolates where stackout cannot find them");
    if (search == THREAD_LOCAL_FOUND) {
        *runtime = node_create(host, &layout, &isolate);
        log_info(host->log, "%s is Node.js with V8 %d.%d", host->description, layout.major,
                 layout.minor);
    }
    return NULL;
}

struct error *node_attach(const struct runtime_host *host, struct runtime **runtime)
{
    struct error *error = attach(host, runtime);
    if (!error && (!*runtime || host->follows_plans))
        return NULL;
    if (live_is_windows(host->process) && error) {
        AUTO_FREE char *cause = error_flatten(error);
        error_free(error);
        log_warning(host->log, "cannot read the %s frames of %s: %s", node_type.title,
                    host->description, cause);
        *runtime = node_create_nameless(host);
        return NULL;
    }
    if (!perfmap_is_written(host->process))
        return error ? error_add(error, "%s", node_type.perf_map_advice) : NULL;
    error_free(error);
    if (*runtime)
        destroy(&(*runtime)->walker);
    *runtime = node_create_idle();
    return NULL;
}
