#include "runtime/php/stack.h"

#include "arch/php_registers.h"

/* The native frame that runs the innermost PHP code. */
struct innermost_call {
    size_t index; /* the stack's count if there is none */
    bool is_compiled;
    uint64_t frame; /* in the interpreter's registers, or 0 */
    uint64_t opline;
};

void php_stack_init(struct php_stack *stack, const struct runtime_host *host,
                    const struct php_engine *engine, struct php_cache *cache)
{
    *stack = (struct php_stack){host, engine, .cache = cache};
    stack->jit.process = host->process;
    stack->execute.address = engine->execute;
    stack->call_function.address = engine->call_function;
    stack->resume_generator.address = engine->resume_generator;
    stack->switch_fiber.address = engine->switch_fiber;
}

void php_stack_deinit(struct php_stack *stack)
{
    interpreter_loop_deinit(&stack->execute);
    interpreter_loop_deinit(&stack->call_function);
    interpreter_loop_deinit(&stack->resume_generator);
    interpreter_loop_deinit(&stack->switch_fiber);
    php_jit_deinit(&stack->jit);
    php_frameless_deinit(&stack->frameless);
    array_deinit(&stack->frames.list);
    array_deinit(&stack->shown);
    array_deinit(&stack->runs);
}

static bool is_in(struct interpreter_loop *function, const struct native_stack *native,
                  size_t index)
{
    return function->address && index < native->count &&
           interpreter_loop_holds(function, native, index);
}

static bool is_jit_code(const struct php_stack *self, const struct native_stack *native,
                        size_t index)
{
    uint64_t address = native->registers[index].values[REGISTER_IP];
    return address >= self->cache->opcache.jit_start && address < self->cache->opcache.jit_end;
}

static uint64_t value_of(const struct registers *registers, enum register_id id)
{
    return registers->known & REGISTER_BIT(id) ? registers->values[id] : 0;
}

static struct innermost_call find_innermost_call(struct php_stack *self,
                                                 const struct native_stack *native)
{
    struct php_registers ids = php_registers_for(self->engine->layout->word_size);
    for (size_t index = 0; index < native->count; index++) {
        bool is_compiled = is_jit_code(self, native, index);
        const struct registers *registers = &native->registers[index];
        if (is_compiled || is_in(&self->execute, native, index))
            return (struct innermost_call){index, is_compiled, value_of(registers, ids.frame),
                                           value_of(registers, ids.opline)};
    }
    return (struct innermost_call){.index = native->count};
}

/* The engine makes a generator's frame the current one before it links that to its new caller, and
 * a fiber's only after it has switched stacks. So in these two functions, the list counts only if
 * it leads to the frame that the interpreter has in its register. */
static bool is_torn(struct php_stack *self, const struct native_stack *native,
                    const struct innermost_call *call)
{
    bool is_resuming = is_in(&self->resume_generator, native, 0);
    if (!is_resuming && !is_in(&self->switch_fiber, native, 0) &&
        !is_in(&self->switch_fiber, native, 1))
        return false;
    array_each (frame, &self->frames.list) {
        if (frame->function.kind == PHP_FRAME_INTERNAL || !frame->address)
            continue;
        if (frame->address == call->frame)
            return false;
        if (!is_resuming || frame != self->frames.list.items)
            break;
    }
    return true;
}

/* Returns whether its op is the very one that was running. Compiled code keeps no opline, and saves
 * one only before a call that may need it. */
static bool settle_innermost_op(struct php_stack *self, const struct innermost_call *call)
{
    struct php_frame *frame = self->frames.list.items;
    if (call->is_compiled && !call->index)
        frame->op = (struct php_op){0};
    return !call->is_compiled && call->frame == frame->address &&
           php_frames_move_innermost(&self->frames, call->opline, self->engine->layout,
                                     self->cache);
}

static void show(struct php_stack *self, uint32_t number, struct php_call call, bool is_entry)
{
    uint64_t token = php_names_token(&self->cache->names, self->host->names, number, call);
    array_push(&self->shown,
               (struct php_shown_frame){token, call.kind == CODE_NATIVE_METHOD, is_entry});
}

static void show_frameless(struct php_stack *self, const struct php_frameless_function *function)
{
    struct cursor none = {0};
    struct cursor name = cursor_over(function->name, strlen(function->name));
    show(self, php_names_number(&self->cache->names, name, none, none),
         (struct php_call){.kind = CODE_NATIVE_METHOD}, false);
}

static struct php_frameless_function *frameless_callee(struct php_stack *self,
                                                       const struct php_frame *frame)
{
    return php_frameless_find(&self->frameless, frame->op, self->engine, self->host->process);
}

static void show_innermost_frameless(struct php_stack *self, const struct native_stack *native,
                                     const struct innermost_call *call, bool has_exact_op)
{
    struct php_frameless_function *callee = frameless_callee(self, self->frames.list.items);
    bool is_running = callee && call->index && has_exact_op;
    for (size_t index = 0; callee && !is_running && index < call->index; index++)
        is_running = is_in(&callee->handler, native, index);
    if (is_running)
        show_frameless(self, callee);
}

static void show_user_frame(struct php_stack *self, const struct php_frame *frame,
                            enum code_kind kind)
{
    const struct php_frames *frames = &self->frames;
    bool has_caller = frame + 1 < frames->list.items + frames->list.count;
    bool is_included = has_caller && frame[1].op.opcode == PHP_INCLUDE_OR_EVAL;
    /* A file's code is named after the op that includes it. */
    bool lacks_op = has_caller && frame[1].function.kind != PHP_FRAME_INTERNAL && !frame[1].op.line;
    /* Only as the innermost frame can a trampoline have a call of the interpreter. */
    if (frame->function.is_trampoline)
        array_push(&self->shown, (struct php_shown_frame){.is_entry = frame->is_entry &&
                                                                      frame == frames->list.items});
    else
        show(self, frame->function.is_file && lacks_op ? 0 : frame->function.number,
             (struct php_call){frame->op.line, kind, frame->has_object,
                               is_included ? (uint8_t)frame[1].op.extended_value : 0},
             frame->is_entry);
}

/* Returns how many of the shown frames lie on the native stack, which may be a fiber's. */
static size_t show_frames(struct php_stack *self, const struct native_stack *native,
                          const struct innermost_call *call)
{
    self->shown.count = 0;
    show_innermost_frameless(self, native, call, settle_innermost_op(self, call));
    /* Nothing tells whether the code to which a call will return is compiled. */
    enum code_kind of_callers = self->cache->opcache.jit_start ? CODE_PLAIN : CODE_INTERPRETED;
    enum code_kind kind = call->is_compiled ? CODE_COMPILED : CODE_INTERPRETED;
    size_t own_count = SIZE_MAX;
    bool has_user_frame = false;
    array_each (frame, &self->frames.list) {
        /* Under an observer, such a function has a frame after all. */
        bool is_called_back = frame > self->frames.list.items && frame[-1].is_entry;
        const struct php_frameless_function *callee =
            is_called_back ? frameless_callee(self, frame) : NULL;
        if (callee)
            show_frameless(self, callee);
        if (frame->function.kind == PHP_FRAME_NAMELESS) {
            if (frame->function_address != self->engine->pass_function)
                own_count = MIN(own_count, self->shown.count);
        } else if (frame->function.kind == PHP_FRAME_INTERNAL) {
            show(self, frame->function.number,
                 (struct php_call){.kind = CODE_NATIVE_METHOD, .has_object = frame->has_object},
                 frame->is_entry);
        } else {
            show_user_frame(self, frame, has_user_frame ? of_callers : kind);
            has_user_frame = true;
        }
    }
    /* A new fiber runs a little C code while the list is still that of its starter. */
    bool is_starting_fiber = own_count == SIZE_MAX && call->index == native->count &&
                             native->is_whole && has_user_frame &&
                             self->frames.list.items->function.kind == PHP_FRAME_INTERNAL;
    return is_starting_fiber ? 0 : MIN(own_count, self->shown.count);
}

/* No execute_ex runs an internal function that C code calls back. It belongs inside the first
 * zend_call_function between its caller and its callee. `added` has one for each shown token. */
static void move_internal_callbacks(struct php_stack *self, const struct native_stack *native,
                                    struct spliced_frame *added, size_t count)
{
    size_t at = 0;
    for (size_t index = 0; index < count; index++)
        at += self->shown.items[index].token != 0;
    for (size_t outer = native->count; count--;) {
        const struct php_shown_frame *frame = &self->shown.items[count];
        if (!frame->token)
            continue;
        size_t place = MIN(added[--at].index, outer);
        size_t inner = 0;
        for (size_t index = at; frame->is_internal && frame->is_entry && index-- && !inner;)
            inner = added[index].index < added[at].index ? added[index].index + 1 : 0;
        for (size_t index = place; frame->is_internal && frame->is_entry && index-- > inner;) {
            if (is_in(&self->call_function, native, index)) {
                place = index;
                break;
            }
        }
        added[at].index = outer = place;
    }
}

static void place_frames(struct php_stack *self, const struct native_stack *native,
                         size_t own_count, struct splice *splice)
{
    size_t run_count = own_count;
    bool is_cut = self->frames.is_cut && own_count == self->shown.count;
    while (!is_cut && run_count && self->shown.items[run_count - 1].is_internal)
        run_count--;
    self->runs.count = 0;
    for (size_t index = 0; index < run_count; index++) {
        const struct php_shown_frame *frame = &self->shown.items[index];
        array_push(&self->runs,
                   (struct interpreted_frame){frame->token,
                                              .is_entry = frame->is_entry && !frame->is_internal});
    }
    size_t first = splice->added.count;
    splice_interpreted_frames(splice, native, &self->execute, self->runs.items, run_count, is_cut);
    if (splice->end == STACK_CUT_RUNTIME_FRAMES)
        return;
    for (size_t index = run_count; index < self->shown.count; index++) {
        if (self->shown.items[index].token)
            splice_add(splice, native->count, self->shown.items[index].token);
    }
    if (first < splice->added.count)
        move_internal_callbacks(self, native, splice->added.items + first, own_count);
    /* Fiber::suspend unlinks the resumer just before it switches. */
    const struct php_frame *outermost = &self->frames.list.items[self->frames.list.count - 1];
    if (self->frames.is_cut)
        splice->end = STACK_CUT_RUNTIME_FRAMES;
    else if (outermost->function.kind == PHP_FRAME_NAMELESS)
        splice->end = STACK_CUT_SWITCHED;
}

void php_stack_splice(struct php_stack *stack, struct copied_items items,
                      const struct native_stack *native, struct splice *splice)
{
    const struct opcache *opcache = &stack->cache->opcache;
    php_jit_examine(&stack->jit, &stack->execute, native->code);
    if (stack->jit.is_hybrid)
        stack->execute.generated = (struct function_part){opcache->jit_start, opcache->jit_end};
    php_frames_read(&stack->frames, items, stack->engine->layout, stack->cache);
    struct innermost_call call = find_innermost_call(stack, native);
    /* As the outermost code returns, its frame leaves the list first. */
    if (!stack->frames.list.count && items.is_present && !stack->frames.is_cut && !call.is_compiled)
        return;
    bool is_unlinked = stack->frames.list.count && is_torn(stack, native, &call);
    if (is_unlinked || !stack->frames.list.count) {
        splice_note_missing_frames(splice, native, &stack->execute);
        splice->end = is_unlinked ? STACK_CUT_RUNTIME_FRAMES : splice->end;
        return;
    }
    for (size_t index = 0; !stack->jit.is_hybrid && index < native->count; index++)
        splice->is_dropped[index] |= is_jit_code(stack, native, index);
    place_frames(stack, native, show_frames(stack, native, &call), splice);
}
