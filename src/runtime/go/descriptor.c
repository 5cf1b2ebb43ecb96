/* What the rest of the program knows about Go. */
#include "format/go/go_version.h"
#include "runtime/go/go.h"
#include "runtime/go/pauses.h"
#include "runtime/go/plan.h"
#include "runtime/go/symbols.h"
#include "runtime/go/walker.h"

struct go_process {
    struct runtime runtime;
    struct copy_plan plan;
    struct go_pauses pauses;
};

/* clang-format off */
static const struct wait_rule wait_rules[] = {
    {"runtime.stopm runtime.stoplockedm runtime.sysmon runtime.templateThread "
     "os/signal.signal_recv", WAIT_OTHER, RULE_POOL, NULL, GO_SYSTEM_MODULE},
    {"runtime.netpoll", WAIT_POLL, 0, NULL, GO_SYSTEM_MODULE},
    /* From Go 1.24, each thread sleeps on a word of its own. */
    {"runtime.lock2", WAIT_LOCK, RULE_INNER | RULE_BY_SITE, "runtime lock", GO_SYSTEM_MODULE},
    {"runtime.gcstopm runtime.stopTheWorldWithSema runtime.forEachP*",
     WAIT_CONDITION, RULE_AWAITS, NULL, GO_SYSTEM_MODULE},
    {0},
};
/* clang-format on */

static const struct gc_code gc_code = {
    .workers = "runtime.gcBgMarkWorker* runtime.bgsweep runtime.bgscavenge",
    .assists = "runtime.gcAssistAlloc* runtime.deductSweepCredit runtime.gcStart runtime.GC",
    .allocators = "runtime.mallocgc*",
    .stalls = "runtime.gcStart runtime.gcMarkDone",
    .safepoints = "runtime.gcstopm runtime.stopTheWorldWithSema",
};

static bool is_in(const struct binary_image *image)
{
    return go_version_find_build_info(image);
}

static const struct compiled_runtime compiled = {is_in, go_walker_create, go_symbols_create};

static void destroy(struct frame_walker *walker)
{
    free(CONTAINER_OF(walker, struct go_process, runtime.walker));
}

static void poll_pauses(struct runtime *runtime)
{
    go_pauses_poll(&CONTAINER_OF(runtime, struct go_process, runtime)->pauses);
}

/* Its pauses can be read even if its frames cannot. */
static struct error *attach(const struct runtime_host *host, struct runtime **runtime)
{
    const struct go_binary *binary = go_walker_binary(host->binary.walker);
    struct go_process *self = heap_allocate(1, sizeof(*self));
    self->runtime =
        (struct runtime){.walker.destroy = destroy, .poll = poll_pauses, .finish = poll_pauses};
    go_pauses_init(&self->pauses, host, binary);
    *runtime = &self->runtime;
    if (binary->table_error)
        return error_new("%s", binary->table_error);
    if (!binary->has_layout)
        return error_add(
            error_new("its runtime, of %s, changes stacks in an unknown way, so stacks "
                      "are cut there",
                      go_version_of(binary->image).text),
            "use a later stackout");
    go_plan_write(binary, host->binary.load_address, &self->plan);
    self->runtime.plan = &self->plan;
    return NULL;
}

static const struct runtime_signature signatures[] = {
    {"*", "go", ".go.buildinfo"},
    {0},
};

const struct runtime_type go_type = {
    .title = "Go",
    .module = {.kind = MODULE_JIT, .path = GO_SYSTEM_MODULE, .runtime = 7},

    .compiled = &compiled,
    .linux_signatures = signatures,

    .attach = attach,
    .attaches_early = true,
    .attaching_has_cost = true,
    .needs_plan_for = "the Go callers of C and of the system stack",

    .wait_rules = wait_rules,
    .gc_code = &gc_code,
    .request_handlers = "*.ServeHTTP google.golang.org/grpc.(*Server).process*RPC",
    .stack_roots = "runtime.goexit runtime.main runtime.mcall runtime.mstart* runtime.morestack",

    .firefox_colour = "lightgreen",
};
