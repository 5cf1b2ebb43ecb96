#include "collect/walk/splicer.h"

#include "track/runtimes.h"

/* The blocks of one range become one segment. */
static void add_block(struct splicer *splicer, size_t own_count, struct cursor block)
{
    uint64_t address = cursor_u64(&block);
    buffer_append(&splicer->bytes, block.next, block.left);
    struct stack_segment *last = splicer->segments.count > own_count
                                     ? &splicer->segments.items[splicer->segments.count - 1]
                                     : NULL;
    if (last && last->address + last->size == address)
        last->size += block.left;
    else
        array_push(&splicer->segments, (struct stack_segment){address, block.left, NULL});
}

struct target_memory *splicer_memory(struct splicer *splicer, const struct event_stack *stack)
{
    struct stack_copy *own = stack->copy;
    struct copied_items items = {.rest = stack->copied};
    splicer->segments.count = splicer->bytes.size = 0;
    bool ends_in_stack = false; /* the run was cut while it copied one */
    for (struct copied_item item; copied_items_next(&items, &item);) {
        ends_in_stack = item.tag == ITEM_STACK;
        if (item.tag != ITEM_STACK)
            continue;
        for (size_t index = splicer->segments.count; index < own->count; index++)
            array_push(&splicer->segments, own->segments[index]);
        add_block(splicer, own->count, item.bytes);
    }
    if (!splicer->bytes.size)
        return &own->memory;
    const uint8_t *bytes = splicer->bytes.bytes;
    for (size_t index = own->count; index < splicer->segments.count; index++) {
        splicer->segments.items[index].bytes = bytes;
        bytes += splicer->segments.items[index].size;
    }
    const struct stack_segment *last = &splicer->segments.items[splicer->segments.count - 1];
    splicer->copy = stack_copy_over(splicer->segments.items, splicer->segments.count,
                                    ends_in_stack ? last->address + last->size : own->cut_at);
    splicer->copy.memory.own_stack_top = own->memory.own_stack_top;
    return &splicer->copy.memory;
}

bool splicer_is_needed(const struct snapshot *snapshot)
{
    struct attached_runtime attached = {0};
    while (runtimes_next_attached(snapshot, &attached)) {
        if (attached.runtime->splice && attached.has_plan)
            return true;
    }
    return false;
}

struct unwound splicer_unwind(struct splicer *splicer, struct sample_code *code,
                              const struct registers *registers, struct target_memory *memory,
                              struct frame *frames, size_t capacity)
{
    struct splice *splice = &splicer->splice;
    if (!splicer->frames) {
        splicer->frames = heap_allocate(capacity, sizeof(*splicer->frames));
        splicer->registers = heap_allocate(capacity, sizeof(*splicer->registers));
        splicer->modules = heap_allocate(capacity, sizeof(const struct module *));
        splice->is_dropped = heap_allocate(capacity, sizeof(*splice->is_dropped));
    }
    struct unwound walked = unwind_stack_with_registers(
        &code->map, registers, memory, splicer->frames, capacity, splicer->registers);
    struct native_stack stack = {
        splicer->frames, splicer->registers, walked.count,    walked.end == STACK_WHOLE,
        memory,          &code->map,         splicer->modules};
    for (size_t index = 0; index < stack.count; index++) {
        uint32_t number = stack.frames[index].module;
        splicer->modules[index] =
            number ? &code->modules->numbered.items[number - 1]->module : NULL;
    }
    memset(splice->is_dropped, 0, stack.count * sizeof(*splice->is_dropped));
    splice->added.count = 0;
    splice->end = walked.end;
    struct attached_runtime attached = {0};
    while (!code->snapshot->awaits_load && runtimes_next_attached(code->snapshot, &attached)) {
        if (!attached.runtime->splice || !attached.has_plan)
            continue;
        size_t first = splice->added.count;
        attached.runtime->splice(attached.runtime, &stack, splice);
        uint32_t module =
            splice->added.count > first ? module_table_number(code->modules, attached.module) : 0;
        for (; first < splice->added.count; first++)
            splice->added.items[first].frame.module = module;
    }
    size_t count = splice_apply(splice, &stack, frames, capacity);
    walked.count = MIN(count, capacity);
    walked.end = count > capacity ? STACK_CUT_FRAME_LIMIT : splice->end;
    return walked;
}

void splicer_deinit(struct splicer *splicer)
{
    array_deinit(&splicer->segments);
    buffer_deinit(&splicer->bytes);
    free(splicer->frames);
    free(splicer->registers);
    free(splicer->modules);
    array_deinit(&splicer->splice.added);
    free(splicer->splice.is_dropped);
}
