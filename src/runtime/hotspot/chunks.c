/* The plan goes from the thread's JavaThread to its java.lang.Thread, to that thread's
 * Continuation, and along the chunks. A collector does not wait for a thread that is blocked or in
 * native code, so the plan also shows whether one has moved anything meanwhile: no pause may
 * overlap it, and where objects move outside pauses, a second pass must come to the same addresses.
 */
#include "runtime/hotspot/chunks.h"

enum {
    /* These keep a run within the engines' limits, so that its last checks are made. */
    MAX_FRAME_BYTES = 128 << 10,
    MAX_CHUNKS = 1024,
    SPARE_STEPS = 4096,
    FIRST_JDK_THAT_PREEMPTS = 24,
};

enum tag {
    TAG_ENTRY = 1,
    TAG_THREAD_FIELD,
    TAG_PAUSE,
    TAG_COLLECTIONS,
    TAG_OUTER_CONTINUATION,
    TAG_CHUNK_ADDRESS,
    TAG_CHUNK,
    TAG_PASS,
};

enum variable {
    THREAD = 1,
    OBJECT,
    FIELD,
    HOPS,
    ADDRESS_SUM,
    IS_SECOND_PASS,
    ROOM,
    /* Those of the references serve between their steps. */
    START = REFERENCES_FIRST_SCRATCH,
    END,
    WORDS,
    SLOT = START,
    LAST_SLOT = END,
    POINTER = WORDS,
    ENTRY,
    BASE,
    SIZE,
};

/* The objects on the way, in the order of their hops. Chunks follow. */
enum {
    HOP_THREAD = 1,
    HOP_CONTINUATION,
};

static void load_field(struct copy_plan *plan, uint8_t into, uint8_t base, struct vm_field field)
{
    plan_load(plan, into, base, (int64_t)field.value, field.size);
}

static void copy_field(struct copy_plan *plan, uint8_t tag, uint8_t base, uint64_t offset,
                       struct vm_field field)
{
    plan_copy(plan, tag, base, (int64_t)(offset + field.value), field.size);
}

/* It ends the plan unless a slot holds a JavaThread whose stack has both the stack pointer and,
 * above that, the entry of a continuation. */
static void find_carrier(const struct continuations *continuations, struct copy_plan *plan)
{
    const struct layout *layout = &continuations->objects->vm->layout;
    plan_register(plan, POINTER, REGISTER_SP);
    plan_thread_pointer(plan, SLOT);
    plan_jump_if_zero(plan, SLOT, PLAN_LATER);
    plan_set(plan, SLOT, SLOT, (int64_t)(continuations->first_thread_slot - sizeof(uint64_t)));
    plan_set(plan, LAST_SLOT, SLOT, (int64_t)(continuations->thread_slot_count * sizeof(uint64_t)));
    plan_label next = plan_here(plan);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, SLOT, LAST_SLOT, 0, PLAN_LATER);
    plan_set(plan, SLOT, SLOT, sizeof(uint64_t));
    plan_load(plan, THREAD, SLOT, 0, sizeof(uint64_t));
    plan_load(plan, ENTRY, THREAD, (int64_t)continuations->yield_exit.entry_field,
              sizeof(uint64_t));
    plan_jump_when(plan, PLAN_JUMP_IF_BELOW, ENTRY, POINTER, 0, next);
    load_field(plan, BASE, THREAD, layout->thread_stack_base);
    plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, ENTRY, BASE, 0, next);
    load_field(plan, SIZE, THREAD, layout->thread_stack_size);
    plan_add(plan, SIZE, POINTER, 1);
    plan_jump_when(plan, PLAN_JUMP_IF_BELOW, SIZE, BASE, 0, next);
    plan_keep(plan, TAG_ENTRY, ENTRY);
}

static void copy_collector_state(const struct vm *vm, struct copy_plan *plan)
{
    uint64_t heap = vm_get_static(vm, vm->layout.java_heap);
    copy_field(plan, TAG_PAUSE, PLAN_ZERO, heap, vm->layout.is_in_pause);
    copy_field(plan, TAG_COLLECTIONS, PLAN_ZERO, heap, vm->layout.collections);
}

static void copy_chunk(const struct continuations *continuations, struct copy_plan *plan)
{
    const int64_t word = sizeof(uint64_t);
    plan_keep(plan, TAG_CHUNK_ADDRESS, OBJECT);
    plan_copy(plan, TAG_CHUNK, OBJECT, 0, continuations->chunk_stack);
    plan_set(plan, START, OBJECT, (int64_t)continuations->chunk_stack);
    plan_set(plan, END, START, 0);
    plan_take(plan, WORDS, (int64_t)continuations->chunk_top, sizeof(uint32_t));
    plan_add(plan, START, WORDS, word);
    plan_take(plan, WORDS, (int64_t)continuations->chunk_bottom, sizeof(uint32_t));
    plan_add(plan, END, WORDS, word);
    plan_label is_empty = plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, START, END, 0, PLAN_LATER);
    plan_set(plan, START, START, -HOTSPOT_FRAME_POINTER_DEPTH * word);
    /* END = MIN(END, START + ROOM), and ROOM -= END - START. */
    plan_add(plan, ROOM, START, 1);
    plan_label fits = plan_jump_when(plan, PLAN_JUMP_IF_BELOW, END, ROOM, 0, PLAN_LATER);
    plan_set(plan, END, ROOM, 0);
    plan_land(plan, fits);
    plan_add(plan, ROOM, END, -1);
    plan_copy_stack(plan, START, END);
    plan_land(plan, is_empty);
}

/* One loop makes every hop, since the steps for a reference under ZGC fit in a plan only once. */
static void follow_references(const struct continuations *continuations, struct copy_plan *plan)
{
    const struct references *references = &continuations->references;
    const struct layout *layout = &continuations->objects->vm->layout;
    plan_set(plan, HOPS, PLAN_ZERO, 0);
    plan_set(plan, ADDRESS_SUM, PLAN_ZERO, 0);
    plan_load(plan, FIELD, THREAD,
              (int64_t)(layout->thread_object.value + layout->handle_object.value),
              sizeof(uint64_t));
    plan_load(plan, OBJECT, FIELD, 0, sizeof(uint64_t));
    plan_label is_wide = plan_jump(plan, PLAN_LATER);

    plan_label hop = plan_here(plan);
    references_plan_load(references, plan, OBJECT, FIELD);
    plan_land(plan, is_wide);
    references_plan_resolve(references, plan, OBJECT);
    plan_label is_null = plan_jump_if_zero(plan, OBJECT, PLAN_LATER);
    plan_add(plan, ADDRESS_SUM, OBJECT, 1);
    plan_set(plan, HOPS, HOPS, 1);
    plan_set(plan, FIELD, OBJECT, (int64_t)continuations->thread_continuation);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, HOPS, PLAN_ZERO, HOP_THREAD, hop);

    plan_label is_chunk =
        plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, HOPS, PLAN_ZERO, HOP_CONTINUATION, PLAN_LATER);
    plan_set(plan, FIELD, OBJECT, (int64_t)continuations->continuation_tail);
    plan_jump_unless_zero(plan, IS_SECOND_PASS, hop);
    plan_copy(plan, TAG_OUTER_CONTINUATION, OBJECT, (int64_t)continuations->continuation_parent,
              objects_reference_size(continuations->objects));
    plan_jump(plan, hop);

    plan_land(plan, is_chunk);
    plan_label is_copied = plan_jump_unless_zero(plan, IS_SECOND_PASS, PLAN_LATER);
    copy_chunk(continuations, plan);
    plan_land(plan, is_copied);
    plan_set(plan, FIELD, OBJECT, (int64_t)continuations->chunk_parent);
    int64_t steps_per_hop =
        (plan_here(plan) + 1 - hop) * (references_move_concurrently(references) ? 2LL : 1LL);
    plan_jump_when(plan, PLAN_JUMP_IF_BELOW, HOPS, PLAN_ZERO,
                   MIN(MAX_CHUNKS, (PLAN_MAX_TURNS - SPARE_STEPS) / steps_per_hop), hop);
    plan_land(plan, is_null);
    plan_keep(plan, TAG_PASS, ADDRESS_SUM);
}

void chunks_write_plan(const struct chunks *chunks, struct copy_plan *plan)
{
    const struct continuations *continuations = chunks->continuations;
    const struct vm *vm = continuations->objects->vm;
    const struct layout *layout = &vm->layout;
    find_carrier(continuations, plan);
    copy_field(plan, TAG_THREAD_FIELD, THREAD, layout->thread_anchor.value, layout->anchor_pointer);
    if (vm->version >= FIRST_JDK_THAT_PREEMPTS) {
        copy_field(plan, TAG_THREAD_FIELD, THREAD, 0, layout->thread_state);
        copy_field(plan, TAG_THREAD_FIELD, THREAD, 0, layout->thread_entering);
        copy_field(plan, TAG_THREAD_FIELD, THREAD, 0, layout->thread_waiting);
    }
    copy_collector_state(vm, plan);
    plan_set(plan, ROOM, PLAN_ZERO, MAX_FRAME_BYTES);
    plan_label pass = plan_here(plan);
    follow_references(continuations, plan);
    plan_refresh(plan);
    if (references_move_concurrently(&continuations->references)) {
        plan_set(plan, IS_SECOND_PASS, IS_SECOND_PASS, 1);
        plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, IS_SECOND_PASS, PLAN_ZERO, 1, pass);
    }
    copy_collector_state(vm, plan);
}

/* The next of the plan's own items, if it has that tag. UINT64_MAX if it has not, or has no bytes.
 */
static uint64_t take_number(struct copied_items *items, enum tag tag)
{
    while (!copied_items_take(items, ITEM_STACK).bytes.failed)
        continue;
    struct copied_item item = copied_items_take(items, tag);
    size_t size = item.bytes.left;
    return size && size <= sizeof(uint64_t) ? copied_item_field(&item, 0, size) : UINT64_MAX;
}

/* A freeze leaves the frames on the stack, and writes them to a chunk too. Before it does, it moves
 * the thread's last Java frame to the entry: unwind_frames in OpenJDK's
 * src/hotspot/share/runtime/continuationFreezeThaw.cpp. But by then it may have reset an empty
 * chunk. The walker sees a freeze that doYield has begun, and this one that a monitor has. */
static bool may_be_freezing(const struct vm *vm, struct copied_items *items, uint64_t entry)
{
    bool has_left_frames = take_number(items, TAG_THREAD_FIELD) == entry;
    if (vm->version < FIRST_JDK_THAT_PREEMPTS)
        return has_left_frames;
    bool is_in_vm = take_number(items, TAG_THREAD_FIELD) == vm->layout.thread_in_vm.value;
    bool is_entering = take_number(items, TAG_THREAD_FIELD);
    bool is_waiting = take_number(items, TAG_THREAD_FIELD);
    return has_left_frames || (is_in_vm && (is_entering || is_waiting));
}

/* UINT64_MAX during a pause. */
static uint64_t take_collections(struct copied_items *items)
{
    bool is_in_pause = take_number(items, TAG_PAUSE);
    uint64_t count = take_number(items, TAG_COLLECTIONS);
    return is_in_pause ? UINT64_MAX : count;
}

/* False if it is no chunk. */
static bool add_chunk(struct chunks *chunks, uint64_t address, const struct copied_item *header)
{
    const struct continuations *layout = chunks->continuations;
    if (header->bytes.left != layout->chunk_stack ||
        objects_class_bits_in(layout->objects, header->bytes) != layout->chunk_class_bits)
        return false;
    uint64_t top = copied_item_field(header, layout->chunk_top, sizeof(uint32_t));
    uint64_t bottom = copied_item_field(header, layout->chunk_bottom, sizeof(uint32_t));
    if (layout->chunk_arguments)
        bottom -= MIN(bottom, copied_item_field(header, layout->chunk_arguments, sizeof(uint32_t)));
    uint64_t stack = address + layout->chunk_stack;
    if (top < bottom)
        array_push(&chunks->list, (struct chunk){stack + top * sizeof(uint64_t),
                                                 stack + bottom * sizeof(uint64_t)});
    chunks->is_whole = references_is_null(
        &layout->references,
        copied_item_field(header, layout->chunk_parent, objects_reference_size(layout->objects)));
    return true;
}

void chunks_read(struct chunks *chunks, struct copied_items items)
{
    chunks->entry = chunks->list.count = chunks->recent = 0;
    chunks->is_whole = false;
    uint64_t entry = take_number(&items, TAG_ENTRY);
    if (entry == UINT64_MAX)
        return;
    const struct references *references = &chunks->continuations->references;
    bool is_consistent = !may_be_freezing(references->objects->vm, &items, entry);
    uint64_t collections = take_collections(&items);
    /* Only the JDK's own classes can nest continuations, and none does. */
    bool is_outermost = references_is_null(references, take_number(&items, TAG_OUTER_CONTINUATION));
    for (uint64_t address; (address = take_number(&items, TAG_CHUNK_ADDRESS)) != UINT64_MAX;) {
        struct copied_item header = copied_items_take(&items, TAG_CHUNK);
        is_consistent = is_consistent && add_chunk(chunks, address, &header);
    }
    uint64_t addresses = take_number(&items, TAG_PASS);
    bool has_moved =
        references_move_concurrently(references) && take_number(&items, TAG_PASS) != addresses;
    if (is_outermost && !has_moved && collections != UINT64_MAX &&
        take_collections(&items) == collections)
        chunks->entry = entry;
    if (!chunks->entry || !is_consistent)
        chunks->list.count = 0;
}

const struct chunk *chunks_find(struct chunks *chunks, uint64_t address)
{
    /* A walk takes them in order. */
    for (size_t tried = 0; tried < chunks->list.count; tried++) {
        const struct chunk *chunk = &chunks->list.items[chunks->recent];
        if (address >= chunk->top && address < chunk->bottom)
            return chunk;
        chunks->recent = (chunks->recent + 1) % chunks->list.count;
    }
    return NULL;
}

void chunks_deinit(struct chunks *chunks)
{
    array_deinit(&chunks->list);
}
