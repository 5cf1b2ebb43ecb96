#include "runtime/ruby/placement.h"

#include <string.h>

enum {
    MAX_C_FUNCTIONS = 4096,
    MAX_DISPATCH_FRAMES = 5, /* such as vm_sendish and vm_call_cfunc */
};

/* One sample's work. */
struct job {
    struct ruby_placement *self;
    const struct ruby_frames *frames;
    const struct native_stack *stack;
    struct splice *splice;
    uint64_t tag;
    size_t entries;
};

static bool holds_tag(const struct job *job, size_t index)
{
    const struct registers *at = job->stack->registers + index;
    return index + 1 < job->stack->count && job->tag >= at[0].values[REGISTER_SP] &&
           job->tag < at[1].values[REGISTER_SP];
}

static bool is_tag_on_stack(const struct job *job)
{
    for (size_t index = 0; index < job->stack->count; index++) {
        if (holds_tag(job, index))
            return true;
    }
    return false;
}

/* That of ZJIT or of another compiler has no owner, and no tables. */
static bool is_generated(const struct job *job, size_t index)
{
    if (yjit_runs(job->self->yjit, job->stack, index))
        return true;
    const struct native_stack *stack = job->stack;
    struct frame frame;
    struct frame_walker *walker =
        index + 1 < stack->count && stack->frames[index + 1].guessed
            ? stack->code->find(stack->code, stack->registers[index].values[REGISTER_IP], &frame)
            : NULL;
    return walker && !walker->find_row;
}

static void mark_entries(struct job *job)
{
    job->self->placed.count = 0;
    array_each (frame, &job->frames->list) {
        bool is_entry = ruby_frame_has_code(frame) && (frame->flags & RUBY_FRAME_FINISHES);
        array_push(&job->self->placed, (struct placed_frame){.is_entry = is_entry});
        job->entries += is_entry;
    }
}

static void list_calls(const struct job *job)
{
    struct ruby_placement *self = job->self;
    self->calls.count = 0;
    for (size_t index = 0; self->exec.address && index < job->stack->count; index++) {
        if (interpreter_loop_holds(&self->exec, job->stack, index))
            array_push(&self->calls, index);
    }
}

/* Ruby's instructions are the addresses of their code in the interpreter. */
static uint64_t find_interpreter(const struct job *job)
{
    for (size_t index = job->frames->list.count; index--;) {
        const struct ruby_frame *frame = &job->frames->list.items[index];
        if (ruby_frame_has_code(frame))
            return live_peek_word(job->self->process, frame->pc);
    }
    return 0;
}

static bool calls_into(const struct native_stack *stack, size_t index, uint64_t address)
{
    struct frame callee;
    struct frame_walker *walker = address ? stack->code->find(stack->code, address, &callee) : NULL;
    return walker && walker->follows_call_into && callee.module == stack->frames[index].module &&
           walker->follows_call_into(walker, stack->frames[index].offset + 1, callee.offset);
}

/* It calls the interpreter, as a helper of it that was not inlined may too. It also calls generated
 * code, and it has a tag. */
static void find_exec(const struct job *job, uint64_t interpreter)
{
    struct interpreter_loop *exec = &job->self->exec;
    const struct native_stack *stack = job->stack;
    for (size_t index = 1; index < stack->count && !exec->address; index++) {
        if (!calls_into(stack, index, interpreter) &&
            !(holds_tag(job, index) && is_generated(job, index - 1)))
            continue;
        exec->address = stack->registers[index].values[REGISTER_IP] - 1;
        list_calls(job);
        if (!holds_tag(job, index) && stack->is_whole && job->self->calls.count != job->entries) {
            interpreter_loop_deinit(exec);
            *exec = (struct interpreter_loop){0};
        }
    }
}

static void find_functions(const struct job *job)
{
    struct ruby_placement *self = job->self;
    uint64_t interpreter = find_interpreter(job);
    find_exec(job, interpreter);
    list_calls(job);
    array_each (call, &self->calls) {
        if (*call && calls_into(job->stack, *call, interpreter))
            self->interpreter.address = interpreter;
    }
}

/* Drops the few frames by which Ruby code, in that call of rb_vm_exec, reaches the native frame at
 * `function`. False if there are more, or some that are not the VM's. */
static bool drop_dispatch(const struct job *job, size_t function, size_t call)
{
    const struct native_stack *stack = job->stack;
    size_t count = 0;
    for (size_t index = function + 1; index < call; index++) {
        if (!job->splice->is_dropped[index] &&
            (call == stack->count || stack->frames[index].module != stack->frames[call].module ||
             ++count > MAX_DISPATCH_FRAMES))
            return false;
    }
    memset(job->splice->is_dropped + function + 1, true, call - function - 1);
    return true;
}

/* Drops a call of rb_vm_exec, with the frames from `start` on that run Ruby's code for it. True if
 * any of them is generated. */
static bool drop_call(const struct job *job, size_t start, size_t index)
{
    struct interpreter_loop *interpreter = &job->self->interpreter;
    bool *is_dropped = job->splice->is_dropped;
    size_t call = index;
    is_dropped[index] = true;
    if (index && interpreter->address && interpreter_loop_holds(interpreter, job->stack, index - 1))
        is_dropped[--index] = true;
    bool runs_generated_code = false;
    while (index > start && is_generated(job, index - 1))
        runs_generated_code = is_dropped[--index] = true;
    /* Before 3.3, the interpreter calls YJIT's code through a helper. */
    while (index-- > start) {
        if (yjit_runs(job->self->yjit, job->stack, index)) {
            runs_generated_code = is_dropped[index] = true;
            drop_dispatch(job, index, call);
        }
    }
    return runs_generated_code;
}

static void forget_c_functions(struct ruby_placement *self)
{
    map_each (entry, &self->c_functions) {
        interpreter_loop_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&self->c_functions);
}

/* The outermost native frame of the function from `start` up to `end`. Otherwise `end`. */
static size_t find_c_function(const struct job *job, uint64_t address, size_t start, size_t end)
{
    struct ruby_placement *self = job->self;
    struct interpreter_loop *function = map_get_pointer(&self->c_functions, address, 0);
    if (!function) {
        if (self->c_functions.count >= MAX_C_FUNCTIONS)
            forget_c_functions(self);
        function = heap_allocate(1, sizeof(*function));
        function->address = address;
        map_put_pointer(&self->c_functions, address, 0, function);
    }
    for (size_t index = end; index-- > start;) {
        if (interpreter_loop_holds(function, job->stack, index))
            return index;
    }
    return end;
}

/* Where the frames stand as they are placed, from the root inwards. */
struct position {
    size_t index;   /* of the native frame that calls the next */
    ptrdiff_t call; /* the next in `calls`, which may lie outside it */
    bool runs_generated_code;
    bool is_in_code; /* the last frame runs an instruction sequence */
};

/* The innermost native frame that belongs to the run at hand. */
static size_t start_of_run(const struct job *job, const struct position *at)
{
    bool has_next_call = at->call >= 0 && (size_t)at->call < job->self->calls.count;
    return has_next_call ? job->self->calls.items[at->call] + 1 : 0;
}

static void enter_run(const struct job *job, struct position *at)
{
    ptrdiff_t call = at->call--;
    at->runs_generated_code = false;
    if (call < 0) {
        at->index = 0;
    } else if ((size_t)call < job->self->calls.count) {
        size_t index = job->self->calls.items[call];
        if (at->is_in_code && index < at->index)
            drop_dispatch(job, index, at->index);
        at->index = index;
        at->runs_generated_code = drop_call(job, start_of_run(job, at), at->index);
    }
}

/* The outermost native frame of the VM's own code from `start` up to `end`. Otherwise `end`. */
static size_t find_vm_frame(const struct job *job, size_t start, size_t end)
{
    struct frame vm;
    if (!job->stack->code->find(job->stack->code, job->self->vm_function, &vm))
        return end;
    for (size_t index = end; index-- > start;) {
        if (job->stack->frames[index].module == vm.module)
            return index;
    }
    return end;
}

/* A method stands at its function, which lies inside that of the method before it. If the function
 * has no frame, as after a tail call, the method follows the Ruby code that calls it, or stands
 * where the C code that calls it entered the VM. */
static void enter_c_method(const struct job *job, size_t number, struct position *at)
{
    const struct ruby_frame *frame = &job->frames->list.items[number];
    const struct ruby_frame *end = job->frames->list.items + job->frames->list.count;
    const struct ruby_frame *caller = frame + 1;
    while (caller < end && !ruby_frame_has_code(caller) &&
           !ruby_frame_is(caller, RUBY_FRAME_C_METHOD))
        caller++;
    bool follows_code = caller < end && ruby_frame_has_code(caller);
    size_t start = start_of_run(job, at);
    if (caller < end && !follows_code)
        at->index = find_c_function(job, caller->method.function, start, at->index);
    size_t own = find_c_function(job, frame->method.function, start, at->index);
    if (own == at->index)
        at->index = follows_code ? own : find_vm_frame(job, start, own);
    else if (!follows_code || !drop_dispatch(job, own, at->index))
        at->index = own + 1;
}

/* A frame that has left YJIT's code for the interpreter keeps its mark, but gives none to the next.
 */
static bool is_compiled(const struct job *job, size_t number, const struct position *at)
{
    const struct ruby_frame *frame = &job->frames->list.items[number];
    bool calls_in_run =
        number && ruby_frame_has_code(frame - 1) && !job->self->placed.items[number - 1].is_entry;
    return calls_in_run ? frame->jit_return && frame[-1].jit_return
                        : at->runs_generated_code && ruby_frame_has_code(frame);
}

/* Since 3.4, a clause that handles an exception stands for the frame that holds it. */
static bool is_shown(const struct job *job, size_t number)
{
    const struct ruby_frame *frame = &job->frames->list.items[number];
    if (job->self->names->heap.layout->owner.name && number &&
        ruby_frame_is(frame - 1, RUBY_FRAME_RESCUE))
        return false;
    return ruby_frame_is(frame, RUBY_FRAME_C_METHOD) || ruby_frame_has_code(frame);
}

static void place_frames(const struct job *job, ptrdiff_t outermost_call)
{
    struct ruby_placement *self = job->self;
    struct position at = {.index = job->stack->count, .call = outermost_call};
    const struct ruby_site *caller = NULL;
    for (size_t number = job->frames->list.count; number--;) {
        const struct ruby_frame *frame = &job->frames->list.items[number];
        struct placed_frame *placed = &self->placed.items[number];
        if (placed->is_entry || (job->frames->is_cut && number + 1 == job->frames->list.count))
            enter_run(job, &at);
        if (ruby_frame_is(frame, RUBY_FRAME_C_METHOD))
            enter_c_method(job, number, &at);
        at.is_in_code = ruby_frame_has_code(frame);
        if (!is_shown(job, number))
            continue;
        struct ruby_site *site = ruby_names_find(self->names, job->frames, frame, caller);
        caller = site;
        placed->token = ruby_names_token(self->names, site, is_compiled(job, number, &at));
        placed->index = at.index;
    }
    if (!at.call && job->entries)
        enter_run(job, &at);
    array_each (placed, &self->placed) {
        if (placed->token)
            splice_add(job->splice, placed->index, placed->token);
    }
}

void ruby_placement_splice(struct ruby_placement *placement, const struct ruby_thread *thread,
                           const struct ruby_frames *frames, const struct native_stack *stack,
                           struct splice *splice)
{
    struct job job = {placement, frames, stack, splice, .tag = thread->tag};
    mark_entries(&job);
    if (!placement->interpreter.address && job.entries)
        find_functions(&job);
    /* Halfway through a switch of fibers, the frames are those of another stack. */
    if (!thread->is_valid || (stack->is_whole && !is_tag_on_stack(&job))) {
        if (placement->exec.address)
            splice_note_missing_frames(splice, stack, &placement->exec);
        return;
    }
    list_calls(&job);
    size_t calls = placement->calls.count;
    if (frames->is_cut) {
        /* The outermost frame that was copied stands for its run's entry. */
        size_t runs = job.entries + (frames->list.count &&
                                     !placement->placed.items[frames->list.count - 1].is_entry);
        place_frames(&job, (ptrdiff_t)runs - 1);
        splice_cut_from(splice, stack,
                        runs > calls ? stack->count
                        : runs       ? placement->calls.items[runs - 1]
                                     : 1);
    } else if (!stack->is_whole) {
        place_frames(&job, (ptrdiff_t)job.entries - 1);
    } else if (job.entries <= calls + 1 && calls <= job.entries + 1 &&
               (placement->exec.address || !job.entries)) {
        /* For a moment, the innermost run exists without its call, or the call without its run. */
        place_frames(&job, (ptrdiff_t)calls - 1);
    } else {
        splice_cut_from(splice, stack, calls ? placement->calls.items[0] + 1 : 1);
    }
}

void ruby_placement_deinit(struct ruby_placement *placement)
{
    interpreter_loop_deinit(&placement->exec);
    interpreter_loop_deinit(&placement->interpreter);
    forget_c_functions(placement);
    array_deinit(&placement->placed);
    array_deinit(&placement->calls);
}
