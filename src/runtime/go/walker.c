#include "runtime/go/walker.h"

#include "base/intern.h"
#include "runtime/go/plan.h"
#include "runtime/go/unwind_rules.h"
#include "unwind/plain_rule.h"
#include "unwind/rule_apply.h"
#include "unwind/rule_cache.h"

/* Indexes of the walk's `other_stacks`. One that is 0 is as the plan found it. */
enum {
    GOROUTINE,
    SYSTEM,
};

#define NO_GOROUTINE UINT64_MAX

struct go_walker {
    struct frame_walker walker;
    struct frame_walker *native;
    struct go_binary binary;
    struct rule_cache rules[2]; /* by whether the frame was interrupted */
    struct map others;          /* offset and the same -> go_unwind_rule, where more is to do */
    struct intern_table storage;
};

static struct go_walker *self_of(const struct frame_walker *walker)
{
    return CONTAINER_OF(walker, struct go_walker, walker);
}

static const struct rule *known_rule(const struct frame_walker *walker, uint64_t offset,
                                     const struct walk *walk)
{
    const struct go_walker *self = self_of(walker);
    if (walk->registers.word_size != self->binary.image->word_size)
        return NULL;
    const struct rule *rule = rule_cache_get(&self->rules[walk->interrupted], offset);
    return rule || !self->native->known_rule ? rule
                                             : self->native->known_rule(self->native, offset, walk);
}

static const void *keep(struct go_walker *self, const void *bytes, size_t size)
{
    return intern_get(&self->storage, intern_bytes(&self->storage, bytes, size));
}

/* Gives NULL for a rule that it adds to the cache, and for code that is not Go's. */
static const struct go_unwind_rule *work_out(struct go_walker *self, uint64_t offset,
                                             bool interrupted)
{
    go_binary_load(&self->binary);
    struct go_unwind_rule found = go_unwind_rule_at(&self->binary, offset, interrupted);
    if (found.exit == GO_EXIT_NOT_GO)
        return NULL;
    found.rule.plain_reach = plain_rule_reach(&found.rule, self->binary.image->word_size);
    if (found.exit == GO_EXIT_BY_RULE) {
        rule_cache_add(&self->rules[interrupted], offset,
                       keep(self, &found.rule, rule_size(&found.rule)));
        return NULL;
    }
    struct go_unwind_rule *kept = arena_copy(&self->storage.storage, &found, sizeof(found));
    map_put_pointer(&self->others, offset, interrupted, kept);
    return kept;
}

static uint64_t load_address_of(const struct frame *frame, const struct walk *walk)
{
    return walk->registers.values[REGISTER_IP] - !walk->interrupted - frame->offset;
}

static void move_to_stack(struct walk *walk, uint64_t pointer)
{
    walk->registers.values[REGISTER_SP] = pointer;
    walk->has_changed_stack = true;
}

/* A saved pointer that is not this frame's may lead to another function's. */
static bool calls_other_function(const struct go_walker *self, uint64_t offset, uint64_t function)
{
    struct code_span span;
    struct go_function called;
    uint64_t callee;
    return go_binary_code(&self->binary, offset, &span) &&
           code_follows_call(&span.code, offset, &callee) && callee != function &&
           go_table_find(&self->binary.table, callee, &called) && called.start == callee;
}

/* `pointer` is the one that the function had on its own stack. */
static enum step leave_from(const struct go_walker *self, const struct go_unwind_rule *found,
                            struct frame *frame, struct walk *walk, uint64_t pointer)
{
    uint64_t load_address = load_address_of(frame, walk);
    move_to_stack(walk, pointer);
    enum step step = rule_apply(&found->rule, frame, walk);
    uint64_t caller = walk->registers.values[REGISTER_IP] - load_address;
    if (step == STEP_TO_CALLER && calls_other_function(self, caller, found->function))
        return walk_end(walk, STACK_CUT_SWITCHED);
    return step;
}

static enum step leave_for_goroutine(const struct go_walker *self,
                                     const struct go_unwind_rule *found, struct frame *frame,
                                     struct walk *walk, const struct go_saved_stacks *saved)
{
    uint64_t pointer = walk->other_stacks[GOROUTINE] ?: saved->goroutine_pointer;
    if (!pointer || pointer == NO_GOROUTINE)
        return walk_end(walk, STACK_CUT_SWITCHED);
    /* Only a callback leads to this part of the goroutine's stack again, and sets it anew. */
    walk->other_stacks[GOROUTINE] = NO_GOROUTINE;
    return leave_from(self, found, frame, walk, pointer);
}

/* After the argument, the frame has its depth in a g's stack, and that g. See asmcgocall in Go's
 * src/runtime/asm_386.s. */
static enum step leave_for_stack_of_g(const struct go_walker *self,
                                      const struct go_unwind_rule *found, struct frame *frame,
                                      struct walk *walk, const struct go_saved_stacks *saved)
{
    uint64_t pointer = walk->registers.values[REGISTER_SP], word_size = walk->registers.word_size;
    uint64_t depth, owner;
    if (!walk_read_word(walk, pointer + word_size, &depth) ||
        !walk_read_word(walk, pointer + 2 * word_size, &owner))
        return STEP_LAST;
    return owner == saved->system_g && saved->system_top > pointer + depth
               ? leave_from(self, found, frame, walk, saved->system_top - depth)
               : leave_for_goroutine(self, found, frame, walk, saved);
}

/* morestack saves its caller's context, and is never returned to. */
static enum step leave_for_context(struct walk *walk, const struct go_saved_stacks *saved)
{
    if (walk->other_stacks[GOROUTINE] == NO_GOROUTINE)
        return walk_end(walk, STACK_WHOLE);
    if (!saved->goroutine_pointer || walk->other_stacks[GOROUTINE])
        return walk_end(walk, STACK_CUT_SWITCHED);
    walk->other_stacks[GOROUTINE] = NO_GOROUTINE;
    move_to_stack(walk, saved->goroutine_pointer);
    walk->registers.values[REGISTER_IP] = saved->goroutine_address;
    walk->registers.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_IP);
    walk->interrupted = walk->guessed = walk->by_frame_pointer = false;
    walk->must_be_frame = true;
    return STEP_TO_CALLER;
}

/* The first word of cgocallback's frame on the system stack is the pointer of the one before. */
static enum step leave_callback(const struct go_unwind_rule *found, struct frame *frame,
                                struct walk *walk, uint64_t system_pointer)
{
    if (walk->registers.values[REGISTER_SP] == system_pointer &&
        !walk_read_word(walk, system_pointer, &walk->other_stacks[SYSTEM]))
        return STEP_LAST;
    return rule_apply(&found->rule, frame, walk);
}

/* cgocallback has a frame of the same size on each stack. That on the goroutine's ends where
 * asmcgocall left it. */
static enum step leave_for_system_stack(const struct go_unwind_rule *found, struct frame *frame,
                                        struct walk *walk, uint64_t pointer)
{
    if (!pointer)
        return walk_end(walk, STACK_CUT_SWITCHED);
    walk->other_stacks[GOROUTINE] =
        walk->registers.values[REGISTER_SP] + (uint64_t)found->rule.cfa.offset;
    move_to_stack(walk, pointer);
    return leave_callback(found, frame, walk, pointer);
}

/* As nanotime1 keeps it in a register, while it calls the vDSO on the system stack. */
static enum step leave_by_saved_frame(const struct go_unwind_rule *found, struct frame *frame,
                                      struct walk *walk)
{
    uint64_t pointer = walk->registers.values[REGISTER_SP];
    /* The caller may lie lower than this frame. */
    struct rule rule = found->rule;
    rule.flags |= RULE_SIGNAL | RULE_SWITCHES;
    enum step step = rule_apply(&rule, frame, walk);
    walk->interrupted = false;
    walk->has_changed_stack = true;
    return step == STEP_TO_CALLER && walk->registers.values[REGISTER_SP] == pointer
               ? walk_end(walk, STACK_CUT_BAD_UNWIND_INFO)
               : step;
}

static enum step leave(const struct go_walker *self, const struct go_unwind_rule *found,
                       struct frame *frame, struct walk *walk)
{
    /* A trial ends only because each of its steps climbs. */
    if (!walk->code)
        return walk_end(walk, STACK_CUT_SWITCHED);
    struct go_saved_stacks saved =
        go_plan_read(&self->binary, load_address_of(frame, walk), walk->code->copied);
    uint64_t system = walk->other_stacks[SYSTEM] ?: saved.system_pointer;
    switch (found->exit) {
    case GO_EXIT_TO_GOROUTINE:
        return leave_for_goroutine(self, found, frame, walk, &saved);
    case GO_EXIT_TO_STACK_OF_G:
        return leave_for_stack_of_g(self, found, frame, walk, &saved);
    case GO_EXIT_TO_SAVED_CONTEXT:
        return leave_for_context(walk, &saved);
    case GO_EXIT_TO_SYSTEM_STACK:
        return leave_for_system_stack(found, frame, walk, system);
    case GO_EXIT_FROM_CALLBACK:
        return leave_callback(found, frame, walk, system);
    case GO_EXIT_BY_SAVED_FRAME:
        return leave_by_saved_frame(found, frame, walk);
    default:
        walk->other_stacks[GOROUTINE] = NO_GOROUTINE;
        return rule_apply(&found->rule, frame, walk);
    }
}

static enum step step(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    struct go_walker *self = self_of(walker);
    if (walk->registers.word_size != self->binary.image->word_size)
        return walk_end(walk, STACK_CUT_NO_UNWIND_INFO);
    const struct rule_cache *rules = &self->rules[walk->interrupted];
    const struct go_unwind_rule *found =
        map_get_pointer(&self->others, frame->offset, walk->interrupted);
    if (!found && !rule_cache_get(rules, frame->offset))
        found = work_out(self, frame->offset, walk->interrupted);
    if (found)
        return leave(self, found, frame, walk);
    const struct rule *rule = rule_cache_get(rules, frame->offset);
    return rule ? rule_apply(rule, frame, walk) : self->native->step(self->native, frame, walk);
}

static bool follows_call_into(struct frame_walker *walker, uint64_t offset, uint64_t inside)
{
    struct frame_walker *native = self_of(walker)->native;
    return native->follows_call_into && native->follows_call_into(native, offset, inside);
}

static enum table_answer find_row(struct frame_walker *walker, uint64_t offset, struct rule *rule)
{
    struct frame_walker *native = self_of(walker)->native;
    return native->find_row ? native->find_row(native, offset, rule) : TABLE_LACKS_ROW;
}

static void list_parts(struct frame_walker *walker, uint64_t offset, function_parts *parts)
{
    struct frame_walker *native = self_of(walker)->native;
    if (native->list_parts)
        native->list_parts(native, offset, parts);
}

static void destroy(struct frame_walker *walker)
{
    struct go_walker *self = self_of(walker);
    self->native->destroy(self->native);
    go_binary_deinit(&self->binary);
    for (size_t index = 0; index < COUNT_OF(self->rules); index++)
        rule_cache_deinit(&self->rules[index]);
    map_deinit(&self->others);
    intern_deinit(&self->storage);
    free(self);
}

struct frame_walker *go_walker_create(struct binary_image *image, struct frame_walker *native)
{
    struct go_walker *self = heap_allocate(1, sizeof(*self));
    self->walker = (struct frame_walker){step,     destroy,    follows_call_into,
                                         find_row, known_rule, .list_parts = list_parts};
    self->native = native;
    self->binary.image = image;
    return &self->walker;
}

const struct go_binary *go_walker_binary(struct frame_walker *walker)
{
    go_binary_load(&self_of(walker)->binary);
    return &self_of(walker)->binary;
}
