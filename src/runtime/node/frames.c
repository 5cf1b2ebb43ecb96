#include "runtime/node/frames.h"

#include "arch/v8_frames.h"

enum variable {
    ISOLATE = 1,
    FRAME,
    NEXT,
    OBJECT,
    SCRIPT,
    SCRATCH,
};

enum tag {
    TAG_ISOLATE = 1,
    TAG_THREAD_ID,
    TAG_FRAME_POINTER, /* of the next frame, where that is not the saved one */
    TAG_FRAME,
    TAG_SHARED,
    TAG_SCRIPT,
};

/* A frame is copied from its function to its return address. */
enum {
    COPIED_CONTEXT = V8_FRAME_CONTEXT - V8_FRAME_FUNCTION,
    COPIED_CALLER = -V8_FRAME_FUNCTION,
    COPIED_RETURN_ADDRESS = COPIED_CALLER + V8_WORD,
    COPIED_FRAME_SIZE = COPIED_RETURN_ADDRESS + V8_WORD,
};

enum thread_local_search v8_frames_find_isolate(struct live_process *process,
                                                const struct v8_layout *layout,
                                                struct thread_variable *isolate)
{
    if (!layout->current_isolate)
        return THREAD_LOCAL_NOT_LOADED;
    if (!layout->has_isolate_in_key)
        return thread_local_find(process, layout->current_isolate, isolate);
    if (layout->has_key && !live_peek(process, layout->has_key, 1))
        return THREAD_LOCAL_NOT_LINKED;
    uint64_t key = live_peek(process, layout->current_isolate, sizeof(uint32_t));
    return thread_local_of_key(process, key, isolate) ? THREAD_LOCAL_FOUND
                                                      : THREAD_LOCAL_NOT_LOADED;
}

/* A SharedFunctionInfo is copied from its script to its literal id. */
static size_t copied_literal_id(const struct v8_layout *layout)
{
    return (size_t)(layout->shared_flags - layout->shared_script) + sizeof(uint32_t);
}

/* Of the JSFunction in OBJECT. */
static void copy_identity(struct copy_plan *plan, const struct v8_layout *layout)
{
    plan_load(plan, OBJECT, OBJECT, layout->function_shared - 1, V8_WORD);
    plan_copy(plan, TAG_SHARED, OBJECT, layout->shared_script - 1,
              copied_literal_id(layout) + sizeof(uint32_t));
    plan_take(plan, SCRIPT, 0, V8_WORD);
    if (layout->has_debug_info_in_script_slot) {
        plan_load(plan, SCRATCH, SCRIPT, V8_DEBUG_INFO_SHARED - 1, V8_WORD);
        plan_label is_script =
            plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, OBJECT, 0, PLAN_LATER);
        plan_load(plan, SCRIPT, SCRIPT, V8_DEBUG_INFO_SCRIPT - 1, V8_WORD);
        plan_land(plan, is_script);
    }
    plan_copy(plan, TAG_SCRIPT, SCRIPT, V8_SCRIPT_ID - 1, V8_WORD);
}

/* C++ code need not keep the frame pointer, so V8 saves it when it calls any. */
static void find_innermost_frame(struct copy_plan *plan, const struct v8_layout *layout)
{
    plan_load(plan, NEXT, ISOLATE, layout->exit_frame, V8_WORD);
    plan_label has_exited = plan_jump_unless_zero(plan, NEXT, PLAN_LATER);
    plan_load(plan, NEXT, ISOLATE, layout->fast_call_frame, V8_WORD);
    plan_label has_called = plan_jump_unless_zero(plan, NEXT, PLAN_LATER);
    plan_register(plan, NEXT, REGISTER_FP);
    plan_register(plan, OBJECT, v8_conventions_of(layout->is_windows).function);
    plan_and(plan, SCRATCH, OBJECT, V8_WORD - 1);
    plan_label is_no_object =
        plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, PLAN_ZERO, 1, PLAN_LATER);
    copy_identity(plan, layout);
    plan_land(plan, has_exited);
    plan_land(plan, has_called);
    plan_land(plan, is_no_object);
}

void v8_frames_write_plan(struct copy_plan *plan, const struct v8_layout *layout,
                          const struct thread_variable *isolate)
{
    thread_local_load(plan, ISOLATE, isolate);
    plan_load(plan, SCRATCH, ISOLATE, layout->entry_stack, V8_WORD);
    plan_jump_if_zero(plan, SCRATCH, PLAN_LATER);
    plan_keep(plan, TAG_ISOLATE, ISOLATE);
    plan_copy(plan, TAG_THREAD_ID, ISOLATE, layout->thread_id, sizeof(uint32_t));
    find_innermost_frame(plan, layout);

    plan_label skip = plan_here(plan);
    plan_keep(plan, TAG_FRAME_POINTER, NEXT);
    plan_label loop = plan_jump_when(plan, PLAN_JUMP_IF_BELOW, NEXT, FRAME, 1, PLAN_LATER);
    plan_set(plan, FRAME, NEXT, 0);
    plan_copy(plan, TAG_FRAME, FRAME, V8_FRAME_FUNCTION, COPIED_FRAME_SIZE);
    plan_take(plan, NEXT, COPIED_CALLER, V8_WORD);
    plan_take(plan, SCRATCH, COPIED_CONTEXT, V8_WORD);
    plan_label has_marker =
        plan_jump_when(plan, PLAN_JUMP_IF_BELOW, SCRATCH, PLAN_ZERO, UINT16_MAX, PLAN_LATER);
    plan_take(plan, OBJECT, 0, V8_WORD);
    copy_identity(plan, layout);
    plan_jump(plan, loop);

    /* An entry frame leads past the C++ code that called it. From V8 12.9, that may be a fast call,
     * whose frame is saved next. */
    plan_land(plan, has_marker);
    plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, PLAN_ZERO, V8_ENTRY_FRAME_MARKER, loop);
    int32_t saved = v8_conventions_of(layout->is_windows).next_exit_frame;
    plan_load(plan, NEXT, FRAME, saved, V8_WORD);
    if (layout->major > 12 || (layout->major == 12 && layout->minor >= 9)) {
        plan_jump_unless_zero(plan, NEXT, skip);
        plan_load(plan, NEXT, FRAME, saved - V8_WORD, V8_WORD);
    }
    plan_jump(plan, skip);
}

static uint64_t take_word(struct copied_items *items, unsigned tag, size_t size)
{
    struct copied_item item = copied_items_take(items, tag);
    return copied_item_field(&item, 0, size);
}

static v8_function_id take_identity(struct copied_items *items, const struct v8_layout *layout)
{
    struct copied_item shared = copied_items_take(items, TAG_SHARED);
    uint64_t literal_id = copied_item_field(&shared, copied_literal_id(layout), sizeof(uint32_t));
    return v8_function_id_of(take_word(items, TAG_SCRIPT, V8_WORD), (uint32_t)literal_id);
}

void v8_frames_take(struct v8_frames *frames, const struct v8_layout *layout,
                    struct copied_items items)
{
    frames->framed.count = 0;
    frames->isolate = take_word(&items, TAG_ISOLATE, V8_WORD);
    frames->thread_id = (uint32_t)take_word(&items, TAG_THREAD_ID, sizeof(uint32_t));
    frames->entered = take_identity(&items, layout);
    struct v8_frame frame = {0};
    for (struct copied_item item; copied_items_next(&items, &item);) {
        if (item.tag != TAG_FRAME) {
            frame = (struct v8_frame){.pointer = copied_item_field(&item, 0, V8_WORD)};
            continue;
        }
        frame.function = take_identity(&items, layout);
        if (frame.function)
            array_push(&frames->framed, frame);
        frame.pointer = copied_item_field(&item, COPIED_CALLER, V8_WORD);
        frame.return_address = copied_item_field(&item, COPIED_RETURN_ADDRESS, V8_WORD);
    }
}

v8_function_id v8_frames_function_at(const struct v8_frames *frames, uint64_t frame_pointer)
{
    size_t count = array_count_up_to(&frames->framed, frame_pointer);
    const struct v8_frame *frame = count ? &frames->framed.items[count - 1] : NULL;
    return frame && frame->pointer == frame_pointer ? frame->function : 0;
}

bool v8_frames_return_to(const struct v8_frames *frames, uint64_t address)
{
    array_each (frame, &frames->framed) {
        if (frame->return_address == address)
            return true;
    }
    return false;
}
