#include "runtime/splice.h"

/* The sort is stable, and quick for what is nearly in order. */
static void sort_by_index(struct splice *splice)
{
    struct spliced_frame *items = splice->added.items;
    for (size_t sorted = 1; sorted < splice->added.count; sorted++) {
        struct spliced_frame moved = items[sorted];
        size_t at = sorted;
        for (; at && items[at - 1].index > moved.index; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

size_t splice_apply(struct splice *splice, const struct native_stack *stack, struct frame *frames,
                    size_t capacity)
{
    sort_by_index(splice);
    size_t count = 0;
    size_t next = 0;
    for (size_t index = 0; index <= stack->count; index++) {
        for (; next < splice->added.count && splice->added.items[next].index <= index; next++) {
            if (count++ < capacity)
                frames[count - 1] = splice->added.items[next].frame;
        }
        if (index < stack->count && !splice->is_dropped[index] && count++ < capacity)
            frames[count - 1] = stack->frames[index];
    }
    return count;
}

static int compare_parts(const void *first, const void *second)
{
    const struct function_part *a = first, *b = second;
    return COMPARE(a->start, b->start);
}

void interpreter_loop_find_parts(struct interpreter_loop *loop, struct code_map *code)
{
    if (loop->has_parts)
        return;
    struct frame frame;
    struct frame_walker *walker = code->find(code, loop->address, &frame);
    /* Otherwise its module is still being loaded. */
    loop->has_parts = frame.module;
    if (!walker || !walker->list_parts)
        return;
    walker->list_parts(walker, frame.offset, &loop->parts);
    array_each (part, &loop->parts) {
        part->start += loop->address - frame.offset;
        part->end += loop->address - frame.offset;
    }
    array_sort(&loop->parts, compare_parts);
}

bool interpreter_loop_holds(struct interpreter_loop *loop, const struct native_stack *stack,
                            size_t index)
{
    interpreter_loop_find_parts(loop, stack->code);
    uint64_t address = stack->registers[index].values[REGISTER_IP] - (index > 0);
    size_t count = array_count_up_to(&loop->parts, address);
    return (count && address < loop->parts.items[count - 1].end) ||
           (address >= loop->generated.start && address < loop->generated.end);
}

size_t interpreter_loop_count_calls(struct interpreter_loop *loop, const struct native_stack *stack)
{
    size_t calls = 0;
    for (size_t index = 0; index < stack->count; index++)
        calls += interpreter_loop_holds(loop, stack, index);
    return calls;
}

void interpreter_loop_deinit(struct interpreter_loop *loop)
{
    array_deinit(&loop->parts);
}

/* The first call of the loop from `index` on, or the stack's count. */
static size_t next_call(struct interpreter_loop *loop, const struct native_stack *stack,
                        size_t index)
{
    while (index < stack->count && !interpreter_loop_holds(loop, stack, index))
        index++;
    return index;
}

/* The first frame from `index` on whose part of the stack holds the address, or the count. */
static size_t find_holder(const struct native_stack *stack, size_t index, uint64_t address)
{
    for (; index + 1 < stack->count; index++) {
        if (address >= stack->registers[index].values[REGISTER_SP] &&
            address < stack->registers[index + 1].values[REGISTER_SP])
            return index;
    }
    return stack->count;
}

/* Where the runs of frames and the calls of the loop stand as they are paired, from the leaf on. */
struct pairing {
    size_t next;      /* native frame */
    size_t unstarted; /* runs whose call has yet to begin, or has ended */
};

/* Around a call of the loop there is a moment when either it or its run exists without the other.
 * That can only be so of the innermost one, and only the counts show it. */
static struct pairing begin_pairing(const struct native_stack *stack, struct interpreter_loop *loop,
                                    const struct interpreted_frame *frames, size_t count,
                                    bool is_cut)
{
    size_t runs = 0;
    for (size_t index = 0; index < count; index++) {
        if (frames[index].stack_address)
            return (struct pairing){0};
        runs += frames[index].is_entry || index + 1 == count;
    }
    if (is_cut || !stack->is_whole)
        return (struct pairing){0};
    size_t calls = interpreter_loop_count_calls(loop, stack);
    return (struct pairing){.next = calls == runs + 1 ? next_call(loop, stack, 0) + 1 : 0,
                            .unstarted = runs == calls + 1};
}

/* The place of the next run, which ends with that frame. SIZE_MAX if it has none. */
static size_t place_run(struct splice *splice, const struct native_stack *stack,
                        struct interpreter_loop *loop, struct pairing *pairing,
                        const struct interpreted_frame *entry)
{
    if (pairing->unstarted) {
        pairing->unstarted--;
        return 0;
    }
    size_t call = entry->stack_address ? find_holder(stack, pairing->next, entry->stack_address)
                                       : next_call(loop, stack, pairing->next);
    if (call < stack->count)
        splice->is_dropped[call] = true;
    else if (stack->is_whole)
        return SIZE_MAX;
    pairing->next = MIN(call + 1, stack->count);
    return call;
}

void splice_cut_from(struct splice *splice, const struct native_stack *stack, size_t index)
{
    for (; index < stack->count; index++)
        splice->is_dropped[index] = true;
    splice->end = STACK_CUT_RUNTIME_FRAMES;
}

void splice_interpreted_frames(struct splice *splice, const struct native_stack *stack,
                               struct interpreter_loop *loop,
                               const struct interpreted_frame *frames, size_t count, bool is_cut)
{
    struct pairing pairing = begin_pairing(stack, loop, frames, count, is_cut);
    size_t first = 0;
    for (size_t last = 0; last < count; last++) {
        if (!frames[last].is_entry && last + 1 < count)
            continue;
        size_t first_added = splice->added.count;
        bool is_after_gap = pairing.next < stack->count;
        size_t place = place_run(splice, stack, loop, &pairing, &frames[last]);
        /* The list and the stack disagree, as they do halfway through a switch of fibers. */
        if (place == SIZE_MAX) {
            splice_cut_from(splice, stack, MAX(pairing.next, 1U));
            return;
        }
        for (; first <= last; first++) {
            if (frames[first].token)
                splice_add(splice, place, frames[first].token);
        }
        if (place == stack->count && is_after_gap && first_added < splice->added.count)
            splice->added.items[first_added].frame.guessed = true;
    }
    if (is_cut)
        splice_cut_from(splice, stack, MAX(pairing.next, 1U));
}

void splice_note_missing_frames(struct splice *splice, const struct native_stack *stack,
                                struct interpreter_loop *loop)
{
    size_t call = next_call(loop, stack, 0);
    if (call < stack->count)
        splice_cut_from(splice, stack, call + 1);
}
