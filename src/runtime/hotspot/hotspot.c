#include "runtime/hotspot/hotspot.h"

#include "arch/registers.h"
#include "os/os.h"
#include "runtime/hotspot/counters/jvm_pauses.h"
#include "runtime/hotspot/locks/locks.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/walker.h"

#define PERF_MAP_ADVICE \
    "for Java's names, start it with -XX:+PreserveFramePointer and run: jcmd PID Compiler.perfmap"

enum {
    MAX_CACHED_BYTES = 48 << 20,
    MAX_METHODS = 200000,
};

struct hotspot {
    struct runtime runtime;
    const struct runtime_host *host;
    struct vm vm;
    struct unloading unloading;
    struct code_cache cache;
    struct methods methods;
    struct interpreter interpreter;
    struct java_walker walker;
    struct java_threads threads;
    struct java_locks locks;
    struct jvm_pauses pauses;
    bool has_sampled_compiled_code;

    struct continuations continuations;
    struct chunks chunks;
    uint64_t classes_at_last_check; /* how many had been loaded */
    bool has_virtual_threads;
    bool has_read_continuations;
    struct copy_plan plan;
};

static struct hotspot *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct hotspot, runtime);
}

static void warn_if_imprecise(struct hotspot *self)
{
    bool is_exact;
    vm_read_flags(&self->vm, (const char *[]){"DebugNonSafepoints"}, 1, &is_exact);
    if (!is_exact)
        log_warning(self->host->log,
                    "in %s, the innermost inlined call and line of compiled code are approximate; "
                    "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints makes them exact",
                    self->host->description);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct hotspot *self = CONTAINER_OF(walker, struct hotspot, runtime.walker);
    if (walk->interrupted && !self->has_sampled_compiled_code) {
        const struct blob *blob =
            code_cache_find(&self->cache, walk->registers.values[REGISTER_IP]);
        self->has_sampled_compiled_code = blob && blob->kind == BLOB_METHOD;
        if (self->has_sampled_compiled_code)
            warn_if_imprecise(self);
    }
    return java_walker_step(&self->walker, frame, walk);
}

static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    struct hotspot *self = self_of(runtime);
    if (!code_cache_holds(&self->cache, site->address))
        return false;
    *token = java_walker_token(&self->walker, site->address);
    return true;
}

static void enter(struct runtime *runtime, uint64_t time)
{
    struct hotspot *self = self_of(runtime);
    self->vm.time = time;
    if (runtime->plan)
        chunks_read(&self->chunks, runtime->copied);
    if (time >= self->unloading.polled_at)
        unloading_poll(&self->unloading, &self->vm);
    runtime->same_code_since =
        time < self->cache.churn_until
            ? time
            : MAX(self->unloading.methods.frees.changed_by, self->unloading.code.frees.changed_by);
    if (self->cache.size > MAX_CACHED_BYTES)
        code_cache_clear(&self->cache);
    if (self->methods.by_address.count > MAX_METHODS)
        methods_deinit(&self->methods);
}

static const char *name_thread(struct runtime *runtime, const struct thread *thread, uint64_t time)
{
    return java_threads_name(&self_of(runtime)->threads, thread, time);
}

static void apply(struct runtime *runtime, const struct event *event)
{
    java_threads_apply(&self_of(runtime)->threads, event);
}

static void describe_wait(struct runtime *runtime, const struct event *event, struct wait *wait)
{
    if (wait->flags & WAIT_UNFINISHED)
        java_locks_describe(&self_of(runtime)->locks, event, wait);
}

/* The first virtual thread has classes loaded, so until then a JVM seldom needs a look. An engine
 * that follows no plan gets one only once a stack is cut for want of it, since that is warned of.
 */
static bool needs_plan(struct hotspot *self)
{
    uint64_t classes = self->unloading.methods.allocations.value;
    if (self->host->follows_plans && !self->has_virtual_threads &&
        classes != self->classes_at_last_check)
        self->has_virtual_threads = continuations_are_used(&self->continuations);
    self->classes_at_last_check = classes;
    return self->has_virtual_threads || self->chunks.were_needed;
}

static void plan_for_virtual_threads(struct hotspot *self)
{
    if (self->vm.version < FIRST_JDK_WITH_VIRTUAL_THREADS || self->has_read_continuations ||
        !needs_plan(self) || !continuations_find_code(&self->continuations))
        return;
    self->has_read_continuations = true;
    struct error *error = continuations_read_layout(&self->continuations);
    if (error) {
        AUTO_FREE char *cause = error_flatten(error);
        error_free(error);
        log_warning(self->host->log,
                    "cannot read the older frames of the virtual threads of %s: %s; stackout knows "
                    "those of the 64-bit JDKs 21 to 25",
                    self->host->description, cause);
        return;
    }
    chunks_write_plan(&self->chunks, &self->plan);
    self->runtime.plan = &self->plan;
    self->runtime.has_new_plan = true;
    log_info(self->host->log, "%s has virtual threads", self->host->description);
}

static void poll_runtime(struct runtime *runtime)
{
    struct hotspot *self = self_of(runtime);
    unloading_poll(&self->unloading, &self->vm);
    jvm_pauses_poll(&self->pauses);
    plan_for_virtual_threads(self);
    code_cache_sweep(&self->cache);
    methods_sweep(&self->methods);
    java_threads_sweep(&self->threads);
    uint64_t now = live_now(self->vm.process);
    runtime->is_urgent = (self->cache.free_delay && now < self->cache.churn_until) ||
                         now < self->threads.churn_until || now < self->pauses.urgent_until;
}

static void finish(struct runtime *runtime)
{
    jvm_pauses_finish(&self_of(runtime)->pauses);
}

static void destroy(struct frame_walker *walker)
{
    struct hotspot *self = CONTAINER_OF(walker, struct hotspot, runtime.walker);
    chunks_deinit(&self->chunks);
    java_locks_deinit(&self->locks);
    java_threads_deinit(&self->threads);
    interpreter_deinit(&self->interpreter);
    methods_deinit(&self->methods);
    code_cache_deinit(&self->cache);
    free(self);
}

/* False while the JVM is starting. */
static bool prepare(struct hotspot *self)
{
    struct vm *vm = &self->vm;
    /* JDK 8 gives HotSpot's own version, which is 25. */
    vm->version = vm->layout.only_heap.size ? 8 : (unsigned)vm_get_static(vm, vm->layout.version);
    self->methods = (struct methods){.vm = vm, .unloading = &self->unloading};
    self->threads.objects.vm = vm;
    self->locks = (struct java_locks){&self->walker, .threads = &self->threads};
    self->classes_at_last_check = UINT64_MAX;
    self->continuations.objects = &self->threads.objects;
    self->chunks.continuations = &self->continuations;
    self->walker = (struct java_walker){vm,
                                        &self->cache,
                                        &self->methods,
                                        &self->interpreter,
                                        &self->chunks,
                                        vm_get_static(vm, vm->layout.call_stub_return)};
    if (!self->walker.call_stub_return || !interpreter_init(&self->interpreter, vm))
        return false;
    unloading_init(&self->unloading, vm);
    return code_cache_init(&self->cache, vm, &self->unloading);
}

struct runtime *hotspot_create(const struct runtime_host *host, const struct layout *layout)
{
    struct hotspot *self = heap_allocate(1, sizeof(*self));
    self->runtime = (struct runtime){{step, .destroy = destroy, .is_repeatable = true},
                                     claim,
                                     enter,
                                     poll_runtime,
                                     finish,
                                     .name_thread = name_thread,
                                     .apply = apply,
                                     .describe_wait = describe_wait};
    self->host = host;
    self->vm =
        (struct vm){host->process, host->names, *layout, .word_size = host->process->word_size};
    if (!prepare(self)) {
        destroy(&self->runtime.walker);
        return NULL;
    }
    java_threads_read_all(&self->threads);
    jvm_pauses_init(&self->pauses, host, &self->vm);
    log_info(host->log, "%s is a JVM of JDK %u", host->description, self->vm.version);
    plan_for_virtual_threads(self);
    return &self->runtime;
}

/* The layout stays empty while the library is being loaded. */
static struct error *read_layout(const struct runtime_host *host, const char *library,
                                 struct layout *layout)
{
    CLEANUP(vm_tables_deinit) struct vm_tables tables;
    TRY(vm_tables_read(&tables, host->process, library));
    if (!tables.entries.count && !host->has_run_generated_code)
        return NULL;
    struct error *error = layout_init(layout, &tables);
    return error ? error_add(error, "stackout knows JDK 8 to 25") : NULL;
}

const char *const hotspot_libraries[] = {"libjvm.so", "jvm.dll", NULL};

struct error *hotspot_attach(const struct runtime_host *host, struct runtime **runtime)
{
    AUTO_FREE char *other = live_find_library(host->process, "*j9vm*");
    if (other)
        return error_add(error_new("it is OpenJ9, which gives only its native frames"),
                         "for the names of compiled methods, start it with -Xjit:perfTool");
    const char *library = live_find_first_library(host->process, hotspot_libraries);
    struct layout layout = {0};
    struct error *error = library ? read_layout(host, library, &layout) : NULL;
    if (error || !layout.version.size)
        return error ? error_add(error, PERF_MAP_ADVICE) : NULL;
    *runtime = hotspot_create(host, &layout);
    return NULL;
}
