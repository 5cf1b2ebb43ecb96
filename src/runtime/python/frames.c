#include "runtime/python/frames.h"

#include "base/map.h"
#include "runtime/plan_builder.h"
#include "runtime/python/objects.h"

enum variable {
    ID = 1,
    INTERPRETER,
    THREAD,
    FRAME,
    CODE,
    LAST_CODE,
    NAME,
    FILE_NAME,
    LAST_FILE,
    LINES,
    LENGTH,
    SCRATCH,
};

enum tag {
    TAG_FIRST = 1, /* the address of the innermost frame */
    TAG_FRAME,
    /* These are left out where they would repeat those of the frame before. */
    TAG_CODE,
    TAG_HEADER, /* of the string that follows */
    TAG_NAME,
    TAG_FILE,
    TAG_LINES,
};

enum {
    FIRST_WITH_SERIAL_NUMBERS = 12,
    MAX_COMPARED_TEXT = 256,
    COMPARED_LINE_BYTES = 8, /* they lie in the object's own block, however short it is */
    /* Include/internal/pycore_frame.h: FRAME_OWNED_BY_CSTACK, later FRAME_OWNED_BY_INTERPRETER. */
    FIRST_OWNER_OF_ENTRIES = 3,
    REFERENCE_TAG_BITS = 3, /* Py_TAG_BITS in Include/internal/pycore_stackref.h */
    THREAD_ID_IN_TEB = 9,   /* ClientId.UniqueThread, in words */
};

static size_t frame_size(const struct python_layout *layout)
{
    const struct python_offsets *at = &layout->offsets;
    size_t pointers = MAX(MAX(at->frame_previous, at->frame_code), at->frame_instruction);
    return MAX(pointers + layout->word_size, MAX(at->frame_entry + 1, at->frame_copy + 4));
}

static size_t code_members_size(const struct python_layout *layout)
{
    return layout->offsets.code_lines + layout->word_size - layout->offsets.code_first_line;
}

/* Jumps, by the label that it gives, if THREAD is this thread's state and runs Python code. A
 * thread has a state in each interpreter that it has entered. */
static plan_label plan_check_thread(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    plan_load(plan, SCRATCH, THREAD, at->thread_id, layout->is_windows ? 4 : layout->word_size);
    plan_label other = plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, ID, 0, PLAN_LATER);
    plan_load(plan, FRAME, THREAD, at->thread_frame, layout->word_size);
    if (layout->minor == 11 || layout->minor == 12)
        plan_load(plan, FRAME, FRAME, at->cframe_frame, layout->word_size);
    /* From 3.15, even an idle state has one frame. */
    if (layout->minor >= 15)
        plan_load(plan, SCRATCH, FRAME, at->frame_previous, layout->word_size);
    plan_label found =
        plan_jump_unless_zero(plan, layout->minor >= 15 ? SCRATCH : FRAME, PLAN_LATER);
    plan_land(plan, other);
    return found;
}

/* Sets FRAME, or ends the plan. The search depends on neither the C library nor the GIL. */
static void plan_find_thread(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    size_t word = layout->word_size;
    plan_thread_pointer(plan, ID);
    if (layout->is_windows)
        plan_load(plan, ID, ID, (int64_t)(THREAD_ID_IN_TEB * word), 4);
    plan_jump_if_zero(plan, ID, PLAN_LATER);
    plan_recall(plan, THREAD, (int64_t)layout->runtime);
    plan_label remembered = plan_check_thread(layout, plan);

    plan_load(plan, INTERPRETER, PLAN_ZERO, (int64_t)(layout->runtime + at->runtime_interpreters),
              word);
    plan_label each_interpreter = plan_jump_if_zero(plan, INTERPRETER, PLAN_LATER);
    plan_load(plan, THREAD, INTERPRETER, at->interpreter_threads, word);
    plan_load(plan, INTERPRETER, INTERPRETER, at->interpreter_next, word);
    plan_label each_thread = plan_jump_if_zero(plan, THREAD, each_interpreter);
    plan_label found = plan_check_thread(layout, plan);
    plan_load(plan, THREAD, THREAD, at->thread_next, word);
    plan_jump(plan, each_thread);

    plan_land(plan, found);
    plan_remember(plan, THREAD, (int64_t)layout->runtime);
    plan_land(plan, remembered);
}

/* It changes the variable. */
static void plan_copy_text(const struct python_layout *layout, struct copy_plan *plan, uint8_t tag,
                           uint8_t string)
{
    const struct python_offsets *at = &layout->offsets;
    unsigned shift = python_string_state_shift(layout);
    plan_copy(plan, TAG_HEADER, string, at->string_length,
              at->string_state + 1 - at->string_length);
    plan_take(plan, LENGTH, 0, layout->word_size);
    plan_take(plan, SCRATCH, at->string_state - at->string_length, 1);
    plan_and(plan, SCRATCH, SCRATCH, STRING_IS_ASCII << shift);
    plan_label is_ascii = plan_jump_unless_zero(plan, SCRATCH, PLAN_LATER);

    plan_set(plan, string, string, python_string_wide_shift(layout));
    plan_take(plan, SCRATCH, at->string_state - at->string_length, 1);
    plan_and(plan, SCRATCH, SCRATCH, STRING_KIND << shift);
    plan_label doubling =
        plan_jump_when(plan, PLAN_JUMP_IF_BELOW, SCRATCH, PLAN_ZERO, 2 << shift, PLAN_LATER);
    plan_add(plan, LENGTH, LENGTH, 1);
    plan_shift_right(plan, SCRATCH, SCRATCH, 1);
    plan_jump(plan, doubling);

    plan_land(plan, doubling);
    plan_land(plan, is_ascii);
    plan_copy_up_to(plan, tag, string, at->string_ascii, LENGTH, MAX_COMPARED_TEXT);
}

/* Follows the copy of the code object's members. */
static void plan_copy_contents(const struct python_layout *layout, struct copy_plan *plan,
                               plan_label next_frame)
{
    const struct python_offsets *at = &layout->offsets;
    plan_take(plan, NAME, at->code_name - at->code_first_line, layout->word_size);
    plan_take(plan, FILE_NAME, at->code_file - at->code_first_line, layout->word_size);
    plan_take(plan, LINES, at->code_lines - at->code_first_line, layout->word_size);
    plan_copy(plan, TAG_LINES, LINES, at->object_size,
              at->bytes_contents + COMPARED_LINE_BYTES - at->object_size);
    plan_copy_text(layout, plan, TAG_NAME, NAME);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, FILE_NAME, LAST_FILE, 0, next_frame);
    plan_set(plan, LAST_FILE, FILE_NAME, 0);
    plan_copy_text(layout, plan, TAG_FILE, FILE_NAME);
}

void python_frames_plan(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    plan_find_thread(layout, plan);
    plan_keep(plan, TAG_FIRST, FRAME);
    plan_label next_frame = plan_jump_if_zero(plan, FRAME, PLAN_LATER);
    plan_copy(plan, TAG_FRAME, FRAME, 0, frame_size(layout));
    plan_take(plan, FRAME, at->frame_previous, layout->word_size);
    plan_take(plan, CODE, at->frame_code, layout->word_size);
    if (layout->minor >= 14)
        plan_and(plan, CODE, CODE, ~REFERENCE_TAG_BITS);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, CODE, LAST_CODE, 0, next_frame);
    plan_set(plan, LAST_CODE, CODE, 0);
    plan_copy(plan, TAG_CODE, CODE, at->code_first_line, code_members_size(layout));
    if (layout->minor < FIRST_WITH_SERIAL_NUMBERS)
        plan_copy_contents(layout, plan, next_frame);
    plan_jump(plan, next_frame);
}

static uint64_t mix_bytes(uint64_t hash, struct cursor bytes, size_t limit)
{
    bytes.left = MIN(bytes.left, limit);
    hash = map_mix(hash ^ bytes.left);
    while (bytes.left >= sizeof(uint64_t))
        hash = map_mix(hash ^ cursor_u64(&bytes));
    return map_mix(hash ^ cursor_unsigned(&bytes, bytes.left));
}

static uint64_t hash_of_text(struct cursor text)
{
    return mix_bytes(1, text, MAX_COMPARED_TEXT);
}

static uint64_t hash_of_lines(uint64_t size, struct cursor start)
{
    return mix_bytes(size, start, MIN(size, COMPARED_LINE_BYTES));
}

static uint64_t hash_of_contents(uint64_t name, uint64_t file, uint64_t lines)
{
    return map_mix(map_mix(name) ^ file) ^ lines;
}

uint64_t python_fingerprint(const struct python_layout *layout, const struct code_contents *code)
{
    struct cursor members = code->object;
    cursor_bytes(&members, layout->offsets.code_first_line);
    uint64_t contents = layout->minor >= FIRST_WITH_SERIAL_NUMBERS
                            ? 0
                            : hash_of_contents(hash_of_text(code->name), hash_of_text(code->file),
                                               hash_of_lines(code->lines.left, code->lines));
    return mix_bytes(contents, members, code_members_size(layout));
}

/* What an item that is left out would have given. */
struct reader {
    struct copied_items items;
    uint64_t fingerprint;
    uint64_t file;
};

static void read_fingerprint(const struct python_layout *layout, struct reader *reader)
{
    struct copied_item members = copied_items_take(&reader->items, TAG_CODE);
    if (members.bytes.failed)
        return;
    uint64_t contents = 0;
    if (layout->minor < FIRST_WITH_SERIAL_NUMBERS) {
        struct copied_item lines = copied_items_take(&reader->items, TAG_LINES);
        uint64_t size = copied_item_field(&lines, 0, layout->word_size);
        cursor_bytes(&lines.bytes, layout->offsets.bytes_contents - layout->offsets.object_size);
        copied_items_take(&reader->items, TAG_HEADER);
        uint64_t name = hash_of_text(copied_items_take(&reader->items, TAG_NAME).bytes);
        if (!copied_items_take(&reader->items, TAG_HEADER).bytes.failed)
            reader->file = hash_of_text(copied_items_take(&reader->items, TAG_FILE).bytes);
        contents = hash_of_contents(name, reader->file, hash_of_lines(size, lines.bytes));
    }
    reader->fingerprint = mix_bytes(contents, members.bytes, code_members_size(layout));
}

static struct python_frame frame_of(const struct python_layout *layout, uint64_t address,
                                    const struct copied_item *item)
{
    const struct python_offsets *at = &layout->offsets;
    struct python_frame frame = {
        address, .code = copied_item_field(item, at->frame_code, layout->word_size) &
                         ~(uint64_t)REFERENCE_TAG_BITS};
    if (layout->minor < 11) {
        int64_t last = (int32_t)copied_item_field(item, at->frame_instruction, 4);
        frame.instruction = (uint64_t)(layout->minor == 10 ? 2 * last : last);
        frame.is_entry = true;
        return frame;
    }
    frame.instruction = copied_item_field(item, at->frame_instruction, layout->word_size);
    frame.copy = at->frame_copy ? (uint32_t)copied_item_field(item, at->frame_copy, 4) : 0;
    uint64_t entry = copied_item_field(item, at->frame_entry, 1);
    frame.is_on_stack = layout->minor >= 12 && entry >= FIRST_OWNER_OF_ENTRIES;
    frame.is_entry = layout->minor >= 12 ? frame.is_on_stack : entry != 0;
    return frame;
}

bool python_frames_read(const struct python_layout *layout, struct copied_items items,
                        python_frames *frames)
{
    struct reader reader = {.items = items};
    struct copied_item first = copied_items_take(&reader.items, TAG_FIRST);
    uint64_t address = cursor_u64(&first.bytes);
    frames->count = 0;
    while (address) {
        struct copied_item item = copied_items_take(&reader.items, TAG_FRAME);
        if (item.bytes.left != frame_size(layout))
            return false;
        /* A list that is being changed can be a loop. Each frame is compared with the one halfway.
         */
        if (frames->count && frames->items[frames->count / 2].address == address) {
            frames->count = 0;
            return false;
        }
        struct python_frame frame = frame_of(layout, address, &item);
        read_fingerprint(layout, &reader);
        if (items.is_cut && !reader.items.rest.left)
            return false;
        frame.fingerprint = reader.fingerprint;
        array_push(frames, frame);
        address = copied_item_field(&item, layout->offsets.frame_previous, layout->word_size);
    }
    /* The base frame lies in the thread's state, below the first call of the loop. */
    if (layout->minor >= 15 && frames->count && frames->items[frames->count - 1].is_on_stack)
        frames->count--;
    return !items.is_cut && (!frames->count || frames->items[frames->count - 1].is_entry);
}
