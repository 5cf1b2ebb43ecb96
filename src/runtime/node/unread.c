#include "runtime/node/unread.h"

#include "arch/frame_rules.h"
#include "runtime/pages.h"
#include "unwind/rule_apply.h"

struct unread {
    struct runtime runtime;
    struct jit_symbols *names;
    struct remote_code bytes; /* as read since the last poll */
    uint64_t token;
};

static struct unread *self_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct unread, runtime);
}

static void destroy(struct frame_walker *walker)
{
    struct unread *self = CONTAINER_OF(walker, struct unread, runtime.walker);
    remote_code_deinit(&self->bytes);
    free(self);
}

struct runtime *node_create_idle(void)
{
    struct unread *self = heap_allocate(1, sizeof(*self));
    self->runtime.walker.destroy = destroy;
    return &self->runtime;
}

/* V8 always keeps a frame pointer. Were that only a guess, the stale return addresses that its
 * builtins leave in a frame would refute it. */
static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct unread *self = CONTAINER_OF(walker, struct unread, runtime.walker);
    if (!walk->code)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    enum frame_stage stage =
        walk->interrupted ? frame_stage_at(&self->bytes.code, walk->registers.values[REGISTER_IP])
                          : FRAME_STAGE_COMPLETE;
    struct rule rule = rule_for_frame_stage(stage, walk->registers.word_size);
    rule.flags &= (uint16_t)~RULE_FRAME_POINTER;
    return rule_apply(&rule, frame, walk);
}

static bool claim(struct runtime *runtime, const struct code_site *site, uint64_t *token)
{
    struct unread *self = self_of(runtime);
    if (!site->module || site->module->kind != MODULE_JIT)
        return false;
    if (!jit_symbols_is_current(self->names, self->token))
        self->token = jit_symbols_add(self->names, &(struct frame_name){.cause = UNNAMED_JIT});
    *token = self->token;
    return true;
}

static void poll_runtime(struct runtime *runtime)
{
    pages_deinit(&self_of(runtime)->bytes.pages);
}

struct runtime *node_create_nameless(const struct runtime_host *host)
{
    struct unread *self = heap_allocate(1, sizeof(*self));
    *self = (struct unread){{{step, .destroy = destroy}, claim, .poll = poll_runtime},
                            host->names,
                            .bytes = remote_code_at(host->process, 0)};
    return &self->runtime;
}
