#include "runtime/dotnet/dotnet.h"

#include "arch/frame_rules.h"
#include "os/os.h"
#include "process/sparse_space.h"
#include "runtime/dotnet/clr_session.h"
#include "runtime/dotnet/core_names.h"
#include "runtime/dotnet/counters/counters.h"
#include "runtime/dotnet/detection.h"
#include "runtime/dotnet/framework_names.h"
#include "runtime/dotnet/jit_header.h"
#include "runtime/dotnet/locks/locks.h"
#include "runtime/dotnet/precompiled.h"
#include "runtime/gc_report.h"
#include "runtime/perfmap/perfmap.h"
#include "runtime/sweep.h"
#include "unwind/rule_apply.h"

#define CHECK_INTERVAL (500 * MILLISECOND)
#define STUB_CACHE_TIME (5 * SECOND)
/* A program that has just started may soon exit, after which its names cannot be read. So for this
 * long its samples are read sooner. */
#define START_UP_TIME (2 * SECOND)

enum {
    MAX_METHODS = 100000,
};

struct dotnet {
    struct runtime runtime;
    struct live_process *process;
    bool is_framework; /* which of the next two is in use */
    struct framework_names framework;
    struct core_names core;
    struct clr_counters counters; /* of .NET; the Framework reports its own through ETW */
    struct feed *publisher;       /* keeps the CLR's provider on for Windows' walks, or NULL */
    struct runtime *perf_map;     /* names the code of a version that `core` cannot read, or NULL */
    bool has_tried_perf_map;
    const struct runtime_host *unmarked; /* of the Framework, until its collector is reported */
    uint64_t created_at;
    struct precompiled
        precompiled; /* the Framework's images have tables and PDBs like any others */
    struct sparse_space space;
    ARRAY(struct managed_code *) methods;
    struct map stubs; /* address -> until when it is taken to be in no method */
    struct sweep_schedule sweeps;
    struct intern_table rules;
    uint64_t time;                /* of the sample at hand */
    struct managed_code *claimed; /* NULL for a stub */
    struct clr_locks locks;
};

static struct dotnet *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct dotnet, runtime);
}

static bool is_churning(const struct dotnet *self)
{
    return self->is_framework ? jit_map_is_churning(&self->framework.names, self->time)
                              : core_names_are_churning(&self->core, self->time);
}

static bool is_still_there(struct dotnet *self, struct managed_code *code)
{
    if (!self->is_framework)
        return core_names_hold(&self->core, code);
    if (self->time < code->checked_at + (is_churning(self) ? 0 : CHECK_INTERVAL))
        return true;
    uint64_t now = live_now(self->process);
    if (!jit_header_holds(self->process, code))
        return false;
    code->checked_at = now;
    return true;
}

static struct managed_code *read_method(struct dotnet *self, const struct code_site *site)
{
    if (self->is_framework)
        return self->process->word_size == 8 ? jit_header_find(self->process, site->address) : NULL;
    struct precompiled_image *image = precompiled_image_at(&self->precompiled, site, false);
    struct managed_code *code = image ? NULL : jit_header_find(self->process, site->address);
    if (code)
        return code;
    image = precompiled_image_at(&self->precompiled, site, true);
    return image ? precompiled_find(&self->precompiled, image, site->address) : NULL;
}

static struct managed_code *find_method(struct dotnet *self, const struct code_site *site)
{
    const struct mapping *known = sparse_space_find(&self->space, site->address);
    if (known && known->owner && is_still_there(self, known->owner))
        return known->owner;
    if (known && known->owner)
        sparse_space_add(&self->space, (struct mapping){known->start, .end = known->end});
    if (self->time < map_get(&self->stubs, site->address, 0))
        return NULL;
    struct managed_code *code = read_method(self, site);
    if (!code) {
        uint64_t until = live_now(self->process) + (is_churning(self) ? 0 : STUB_CACHE_TIME);
        map_put(&self->stubs, site->address, 0, until);
        return NULL;
    }
    code->checked_at = live_now(self->process);
    if (!self->is_framework)
        core_names_read(&self->core, code);
    array_push(&self->methods, code);
    sparse_space_add(&self->space, (struct mapping){code->start, code->end, .owner = code});
    return code;
}

static bool is_managed(struct dotnet *self, const struct code_site *site)
{
    if (site->module->kind == MODULE_JIT)
        return true;
    if (!self->is_framework)
        return precompiled_image_at(&self->precompiled, site, false);
    /* ETW's samples come seconds late, when the process and its mappings may be gone. */
    struct feed *feed = self->framework.feed;
    return !module_is_pe(site->module) && site->module->kind != MODULE_KERNEL && feed &&
           (jit_map_covers(&self->framework.names, site->address, self->time) ||
            feed->has_exited(feed));
}

static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    struct dotnet *self = self_of(runtime);
    if (site->module && site->module->host_of && !*self->locks.globals.program)
        snprintf(self->locks.globals.program, sizeof(self->locks.globals.program), "%s",
                 module_name(site->module));
    if (!site->module || !is_managed(self, site))
        return false;
    struct managed_code *code = self->claimed = find_method(self, site);
    if (code)
        code->found_at = self->time;
    static const struct module generated = {.kind = MODULE_JIT};
    if (self->perf_map)
        return self->perf_map->claim(
            self->perf_map, &(struct code_site){site->address, .module = &generated}, token);
    *token = self->is_framework ? jit_map_token(&self->framework.names, site->address,
                                                code ? code->start : site->address, self->time)
                                : core_names_token(&self->core, code, site->address);
    return true;
}

static enum step leave_frame(struct dotnet *self, struct frame *frame, struct walk *walk)
{
    if (self->claimed && self->process->word_size == 8)
        return rule_apply(managed_code_rule(self->claimed, self->process, &self->rules, walk),
                          frame, walk);
    struct rule rule =
        rule_for_clr_stub(walk->registers.word_size, walk->interrupted, walk->ignores_table);
    return rule_apply(&rule, frame, walk);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct dotnet *self = CONTAINER_OF(walker, struct dotnet, runtime.walker);
    struct managed_frame left = {walk->registers.values[REGISTER_SP], .code = self->claimed};
    enum step result = leave_frame(self, frame, walk);
    left.end = walk->registers.values[REGISTER_SP];
    if (walk->code && result != STEP_REJECTED)
        clr_locks_add_frame(&self->locks, left);
    return result;
}

static void describe_wait(struct runtime *runtime, const struct event *event, struct wait *wait)
{
    clr_locks_describe(&self_of(runtime)->locks, event, wait);
}

static bool is_listed(const struct dotnet *self, const struct managed_code *code)
{
    const struct mapping *known = sparse_space_find(&self->space, code->start);
    return known && known->owner == code && known->end == code->end;
}

static bool is_worth_keeping(const struct dotnet *self, const struct managed_code *code,
                             uint64_t now)
{
    if (self->methods.count > MAX_METHODS || code->identity.is_gone)
        return false;
    bool is_in_use = now <= code->found_at + SWEEP_IDLE_TIME;
    if (self->is_framework)
        return is_in_use && jit_header_holds(self->process, code);
    /* If it were evicted, its next sample would have no earlier read, and so no name. */
    if (code->identity.name.may_be_freed)
        return live_read(self->process, code->start, &(char){0}, 1) &&
               jit_header_holds(self->process, code);
    return is_in_use;
}

static void sweep(struct dotnet *self)
{
    uint64_t now = live_now(self->process);
    size_t count = self->methods.count + self->stubs.count + self->precompiled.images.count;
    if (!sweep_is_due(&self->sweeps, count, now))
        return;
    self->locks.frame_count = 0;
    struct sparse_space space = {0};
    size_t kept = 0;
    array_each (item, &self->methods) {
        struct managed_code *code = *item;
        bool is_kept = is_listed(self, code) && is_worth_keeping(self, code, now);
        if (is_kept)
            sparse_space_add(&space, (struct mapping){code->start, code->end, .owner = code});
        if (is_kept || code->identity.deferred_count)
            self->methods.items[kept++] = code;
        else
            managed_code_destroy(code);
    }
    self->methods.count = kept;
    sparse_space_deinit(&self->space);
    self->space = space;
    map_deinit(&self->stubs);
    precompiled_deinit(&self->precompiled);
    if (!kept)
        intern_deinit(&self->rules);
    sweep_note_done(&self->sweeps, kept, now);
}

static void enter(struct runtime *runtime, uint64_t time)
{
    struct dotnet *self = self_of(runtime);
    self->time = time;
    self->locks.frame_count = 0;
    if (!self->is_framework)
        core_names_enter(&self->core, time);
    if (self->perf_map)
        self->perf_map->enter(self->perf_map, time);
}

static void fall_back_to_perf_map(struct dotnet *self)
{
    const struct runtime_host *host = self->core.host;
    self->has_tried_perf_map = true;
    log_failure(host->log, perfmap_attach(host, &self->perf_map));
    if (self->perf_map)
        return;
    uint32_t version = self->core.layout.version;
    AUTO_FREE char *cause =
        version ? heap_format("it runs .NET %u", version)
                : heap_string("its runtime is not laid out like any known one, or it has exited");
    log_warning(
        host->log,
        "cannot name the .NET frames of %s: %s; this version of stackout reads .NET %d to "
        "%d, and on Linux the perf map of any that is started with COMPlus_PerfMapEnabled=1",
        host->description, cause, DOTNET_OLDEST_VERSION, DOTNET_NEWEST_VERSION);
}

static void update_names(struct dotnet *self, bool is_last)
{
    if (self->is_framework)
        framework_names_update(&self->framework, is_last);
    else
        core_names_update(&self->core, is_last);
    if (self->core.is_unreadable && !self->has_tried_perf_map)
        fall_back_to_perf_map(self);
    if (self->perf_map)
        (is_last ? self->perf_map->finish : self->perf_map->poll)(self->perf_map);
}

static void report_counters(struct dotnet *self, bool is_last)
{
    clr_counters_poll(&self->counters, self->core.is_unreadable, is_last);
    if (self->unmarked && self->framework.feed)
        gc_report_collector(self->unmarked, ".NET Framework", 0);
    else if (self->unmarked)
        gc_report_collector(self->unmarked, "the .NET Framework reports them only through ETW",
                            GC_IS_UNREADABLE);
    self->unmarked = NULL;
}

static void poll_runtime(struct runtime *runtime)
{
    struct dotnet *self = self_of(runtime);
    update_names(self, false);
    report_counters(self, false);
    sweep(self);
    /* The sooner a sample is read, the likelier it is that the finalizer has not run since. */
    uint64_t now = live_now(self->process);
    runtime->is_urgent = (self->core.finalizer && core_names_are_churning(&self->core, now)) ||
                         (!self->is_framework && now < self->created_at + START_UP_TIME);
}

static void finish(struct runtime *runtime)
{
    struct dotnet *self = self_of(runtime);
    update_names(self, true);
    report_counters(self, true);
}

static void destroy(struct frame_walker *walker)
{
    struct dotnet *self = CONTAINER_OF(walker, struct dotnet, runtime.walker);
    if (self->perf_map)
        self->perf_map->walker.destroy(&self->perf_map->walker);
    framework_names_deinit(&self->framework);
    core_names_deinit(&self->core);
    clr_counters_deinit(&self->counters);
    if (self->publisher)
        self->publisher->destroy(self->publisher);
    array_each (code, &self->methods)
        managed_code_destroy(*code);
    array_deinit(&self->methods);
    sparse_space_deinit(&self->space);
    map_deinit(&self->stubs);
    intern_deinit(&self->rules);
    precompiled_deinit(&self->precompiled);
    free(self);
}

static struct dotnet *create(const struct runtime_host *host)
{
    struct dotnet *self = heap_allocate(1, sizeof(*self));
    self->runtime =
        (struct runtime){{step, .destroy = destroy},    claim, enter, poll_runtime, finish,
                         .describe_wait = describe_wait};
    self->created_at = live_now(host->process);
    self->process = self->locks.process = self->precompiled.pages.process = host->process;
    return self;
}

struct runtime *dotnet_create(const struct runtime_host *host)
{
    struct dotnet *self = create(host);
    self->core = (struct core_names){host, .reader.pages.process = host->process};
    self->locks.names = &self->core;
    core_names_update(&self->core, false);
    return &self->runtime;
}

/* Stacks stay whole without a feed, so its failure is only a warning. */
static struct runtime *create_for_framework(const struct runtime_host *host)
{
    struct dotnet *self = create(host);
    self->is_framework = true;
    self->unmarked = host;
    self->framework.names.symbols = host->names;
    self->framework.names.host = host->process->host;
    self->framework.feed = clr_session_follow(host, true);
    return &self->runtime;
}

struct error *dotnet_attach(const struct runtime_host *host, struct runtime **runtime)
{
    if (!live_find_first_library(host->process, dotnet_libraries) &&
        !dotnet_is_single_file(host->process))
        return NULL;
    *runtime = dotnet_create(host);
    clr_counters_init(&self_of(*runtime)->counters, host);
    self_of(*runtime)->publisher = clr_session_follow(host, false);
    return NULL;
}

struct error *dotnet_framework_attach(const struct runtime_host *host, struct runtime **runtime)
{
    if (live_find_first_library(host->process, dotnet_framework_libraries))
        *runtime = create_for_framework(host);
    return NULL;
}
