#include "runtime/php/php.h"

#include "os/os.h"
#include "runtime/generated/walker.h"
#include "runtime/php/plan.h"
#include "runtime/php/stack.h"

struct php {
    struct runtime runtime;
    const struct runtime_host *host;
    struct php_engine engine;
    struct copy_plan plan;
    struct php_stack stack;
    struct frame_walker *generated_walker;
    uint64_t jit_token;
    uint64_t first_code; /* the word at execute_ex */
    uint64_t next_check; /* of whether PHP has been loaded anew */
    uint64_t time;       /* of the sample at hand */
    bool has_run_code;
};

static struct php *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct php, runtime);
}

static void start_reading(struct php *self, const struct php_engine *engine,
                          const struct opcache *opcache)
{
    const struct runtime_host *host = self->host;
    self->engine = *engine;
    self->first_code = live_peek_word(host->process, engine->execute);
    /* Code that a process has compiled since a fork is not in its relatives. */
    bool is_private = php_plan_skips_lasting_code(engine, opcache);
    self->runtime.serves_forks = !is_private;
    php_stack_init(&self->stack, host, &self->engine,
                   php_cache_join(host->session, opcache, is_private, host->process));
    php_plan_write(&self->plan, engine, opcache);
}

static void stop_reading(struct php *self)
{
    php_cache_leave(self->stack.cache, self->host->process);
    php_stack_deinit(&self->stack);
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct php *self = CONTAINER_OF(walker, struct php, runtime.walker);
    struct php_jit *jit = &self->stack.jit;
    if (walk->code)
        php_jit_examine(jit, &self->stack.execute, walk->code);
    if (jit->is_known && !jit->is_hybrid)
        return self->generated_walker->step(self->generated_walker, frame, walk);
    return php_jit_step(jit, frame, walk);
}

/* The token shows only where the sample has no PHP frames. */
static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    struct php *self = self_of(runtime);
    const struct opcache *opcache = &self->stack.cache->opcache;
    if (site->address < opcache->jit_start || site->address >= opcache->jit_end ||
        (site->module && site->module->kind != MODULE_JIT))
        return false;
    if (!jit_symbols_is_current(self->host->names, self->jit_token))
        self->jit_token = jit_symbols_add(
            self->host->names, &(struct frame_name){&(struct location){"JIT code", .file = ""}, 1,
                                                    .kind = CODE_COMPILED});
    *token = self->jit_token;
    return true;
}

/* opcache starts after the engine, and before any script. */
static void enter(struct runtime *runtime, uint64_t time)
{
    struct php *self = self_of(runtime);
    self->time = time;
    if (self->has_run_code || self->stack.cache->opcache.start || !runtime->copied.rest.left)
        return;
    self->has_run_code = true;
    struct opcache opcache = opcache_find(self->host->process);
    if (!opcache.start)
        return;
    stop_reading(self);
    start_reading(self, &self->engine, &opcache);
    runtime->has_new_plan = true;
}

static void splice(struct runtime *runtime, const struct native_stack *native,
                   struct splice *changes)
{
    struct php *self = self_of(runtime);
    struct copied_items items = runtime->has_new_plan ? (struct copied_items){0} : runtime->copied;
    struct cursor stamp = copied_items_take(&items, PHP_TAG_STAMP).bytes;
    if (items.rest.left)
        php_cache_enter(self->stack.cache, self->host->process,
                        opcache_stamp(stamp, self->engine.layout->word_size), self->time);
    php_stack_splice(&self->stack, items, native, changes);
}

static bool has_moved(const struct php *self)
{
    struct live_process *process = self->host->process;
    const struct opcache *opcache = &self->stack.cache->opcache;
    return live_peek_word(process, self->engine.execute) != self->first_code ||
           (opcache->start && !opcache_at(process, opcache->start, opcache->end).start);
}

/* At a restart, Apache's parent loads the module anew. Its children inherit its plan. */
static void follow_reload(struct php *self)
{
    struct php_engine engine;
    struct error *error = php_engine_find(self->host->process, &engine);
    if (!error && engine.layout) {
        struct opcache opcache = opcache_find(self->host->process);
        stop_reading(self);
        start_reading(self, &engine, &opcache);
        self->runtime.has_new_plan = true;
    }
    error_free(error);
}

static void poll_runtime(struct runtime *runtime)
{
    struct php *self = self_of(runtime);
    generated_walker_poll(self->generated_walker);
    uint64_t now = live_now(self->host->process);
    if (now < self->next_check)
        return;
    self->next_check = now + SECOND;
    if (has_moved(self))
        follow_reload(self);
}

static void destroy(struct frame_walker *walker)
{
    struct php *self = CONTAINER_OF(walker, struct php, runtime.walker);
    stop_reading(self);
    self->generated_walker->destroy(self->generated_walker);
    free(self);
}

struct runtime *php_create(const struct runtime_host *host, const struct php_engine *engine,
                           const struct opcache *opcache)
{
    struct php *self = heap_allocate(1, sizeof(*self));
    self->runtime =
        (struct runtime){{step, .destroy = destroy}, claim,           enter, poll_runtime,
                         .plan = &self->plan,        .splice = splice};
    self->host = host;
    self->generated_walker = generated_walker_create(host->process);
    start_reading(self, engine, opcache);
    return &self->runtime;
}

struct error *php_attach(const struct runtime_host *host, struct runtime **runtime)
{
    struct php_engine engine;
    TRY(php_engine_find(host->process, &engine));
    if (!engine.layout)
        return NULL;
    struct opcache opcache = opcache_find(host->process);
    /* A process that has just exited lists no opcache either. */
    if (!opcache.start && !live_peek_word(host->process, engine.execute))
        return NULL;
    *runtime = php_create(host, &engine, &opcache);
    log_info(host->log, "%s is PHP with the extension API %u, %s opcache", host->description,
             engine.layout->api, opcache.start ? "with" : "without");
    return NULL;
}
