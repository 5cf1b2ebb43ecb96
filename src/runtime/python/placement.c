#include "runtime/python/placement.h"

#include "base/glob.h"

/* Each takes one call of the loop. */
static size_t count_runs(const python_frames *frames)
{
    size_t runs = 0;
    array_each (frame, frames)
        runs += frame->is_entry;
    return runs;
}

static bool is_greenlet_library(const struct module *module)
{
    return module && glob_matches_any("_greenlet.* greenlet.*.so", module_name(module), false);
}

/* The frame just outside so many calls of the loop, or the stack's count. */
static size_t pass_calls(size_t calls, struct interpreter_loop *loop,
                         const struct native_stack *stack)
{
    size_t index = 0;
    for (; calls && index < stack->count; index++)
        calls -= interpreter_loop_holds(loop, stack, index);
    return index;
}

/* The library's first frame in that range, or `end`. */
static size_t find_greenlet_frame(const struct native_stack *stack, size_t index, size_t end)
{
    for (const struct module *last = NULL; index < end; last = stack->modules[index++]) {
        if (stack->modules[index] != last && is_greenlet_library(stack->modules[index]))
            break;
    }
    return index;
}

static void end_at(struct native_stack *stack, struct splice *splice, size_t last,
                   enum stack_end end)
{
    for (size_t index = last + 1; index < stack->count; index++)
        splice->is_dropped[index] = true;
    stack->count = last + 1;
    stack->is_whole = end == STACK_WHOLE;
    splice->end = end;
}

bool python_cut_at_switch(struct interpreter_loop *loop, struct native_stack *stack,
                          struct splice *splice)
{
    size_t end = pass_calls(1, loop, stack);
    size_t index = find_greenlet_frame(stack, 0, end);
    if (index < end)
        end_at(stack, splice, index, STACK_CUT_RUNTIME_FRAMES);
    return index < end;
}

void python_end_at_greenlet(const python_frames *frames, struct interpreter_loop *loop,
                            struct native_stack *stack, struct splice *splice)
{
    size_t start =
        find_greenlet_frame(stack, pass_calls(count_runs(frames), loop, stack), stack->count);
    if (start < stack->count)
        end_at(stack, splice, start, STACK_WHOLE);
}

void python_keep_own_frames(const struct python_layout *layout, python_frames *frames,
                            struct interpreter_loop *loop, const struct native_stack *stack)
{
    if (layout->minor >= 13 || !stack->is_whole)
        return;
    size_t calls = interpreter_loop_count_calls(loop, stack);
    size_t runs = count_runs(frames);
    size_t first = 0;
    for (size_t index = 0, passed = 0; runs > calls && index + 1 < frames->count; index++) {
        passed += frames->items[index].is_entry;
        if (frames->items[index].is_outermost) {
            first = index + 1;
            runs -= passed;
            passed = 0;
        }
    }
    /* From 3.12, addresses place the frames. Before, the counts may differ by one. */
    if (layout->minor < 12 && calls > runs + 1)
        first = frames->count;
    frames->count -= first;
    memmove(frames->items, frames->items + first, frames->count * sizeof(*frames->items));
}

void python_drop_trampolines(const struct native_stack *stack, struct splice *splice)
{
    for (size_t index = stack->count; index-- > 1;) {
        const struct module *module = stack->modules[index];
        splice->is_dropped[index] |=
            splice->is_dropped[index - 1] && module && module->kind == MODULE_JIT;
    }
}
