#include "runtime/python/frames.h"

#include "base/map.h"
#include "runtime/plan_builder.h"
#include "runtime/python/objects.h"

enum variable {
    ID = 1,
    INTERPRETER,
    NEXT_INTERPRETER,
    THREAD,
    GIL,
    CFRAME,
    FRAME,
    CODE,
    LAST_CODE,
    NAME,
    FILE_NAME,
    LAST_FILE,
    LENGTH,
    STATE,
    SCRATCH,
};

enum tag {
    TAG_HELD_GIL = 1,
    TAG_FIRST,  /* begins the list of one state: the address of its innermost frame */
    TAG_CALLER, /* that of the frame which was innermost when the loop was last called */
    TAG_FREE,
    TAG_FRAME,
    /* These are left out where they would repeat those of the frame before. */
    TAG_CODE,
    TAG_STRING, /* from its length on: the name, and then the file */
    TAG_TEXT,   /* its characters, unless that item has them */
};

enum {
    MAX_COMPARED_TEXT = 256,
    USUAL_NAME_LENGTH = 48,
    USUAL_PATH_LENGTH = 112,
    /* Include/internal/pycore_frame.h: FRAME_OWNED_BY_CSTACK, later FRAME_OWNED_BY_INTERPRETER. */
    FIRST_OWNER_OF_ENTRIES = 3,
    REFERENCE_TAG_BITS = 3, /* Py_TAG_BITS in Include/internal/pycore_stackref.h */
    THREAD_ID_IN_TEB = 9,   /* ClientId.UniqueThread, in words */
};

/* In these versions the loop makes a variable of its own the head of the list, a few instructions
 * before it fills that in. So what the plan finds there has to be checked. */
static bool has_cframes(const struct python_layout *layout)
{
    return layout->minor == 11 || layout->minor == 12;
}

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
    if (has_cframes(layout)) {
        plan_set(plan, CFRAME, FRAME, 0);
        plan_load(plan, FRAME, CFRAME, at->cframe_frame, layout->word_size);
    }
    /* From 3.15, even an idle state has one frame. */
    if (layout->minor >= 15)
        plan_load(plan, SCRATCH, FRAME, at->frame_previous, layout->word_size);
    plan_label found =
        plan_jump_unless_zero(plan, layout->minor >= 15 ? SCRATCH : FRAME, PLAN_LATER);
    plan_land(plan, other);
    return found;
}

/* Sets FRAME from the thread's state in INTERPRETER, or jumps by the label that it gives. The
 * search depends on neither the C library nor the GIL. Only the state in the main interpreter,
 * which is the last, is remembered. */
static plan_label plan_find_thread(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    plan_label search = plan_jump_unless_zero(plan, NEXT_INTERPRETER, PLAN_LATER);
    plan_recall(plan, THREAD, (int64_t)layout->runtime);
    plan_label remembered = plan_check_thread(layout, plan);

    plan_land(plan, search);
    plan_load(plan, THREAD, INTERPRETER, at->interpreter_threads, layout->word_size);
    plan_label each_thread = plan_jump_if_zero(plan, THREAD, PLAN_LATER);
    plan_label found = plan_check_thread(layout, plan);
    plan_load(plan, THREAD, THREAD, at->thread_next, layout->word_size);
    plan_jump(plan, each_thread);

    plan_land(plan, found);
    plan_label is_other = plan_jump_unless_zero(plan, NEXT_INTERPRETER, PLAN_LATER);
    plan_remember(plan, THREAD, (int64_t)layout->runtime);
    plan_land(plan, is_other);
    plan_land(plan, remembered);
    return each_thread;
}

/* struct _gil_runtime_state has a word, then `last_holder`, and then `locked`. Without the GIL, one
 * more word comes first. */
static void plan_keep_held_gil(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    int64_t word = layout->word_size;
    int64_t holder = layout->is_free_threaded ? 2 * word : word;
    if (at->runtime_gil) {
        plan_set(plan, GIL, PLAN_ZERO, (int64_t)(layout->runtime + at->runtime_gil));
    } else {
        plan_load(plan, GIL, THREAD, at->thread_interpreter, layout->word_size);
        plan_load(plan, GIL, GIL, at->interpreter_gil, layout->word_size);
    }
    plan_load(plan, SCRATCH, GIL, holder, layout->word_size);
    plan_label other = plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, SCRATCH, THREAD, 0, PLAN_LATER);
    plan_load(plan, SCRATCH, GIL, holder + word, 4);
    plan_label released = plan_jump_if_zero(plan, SCRATCH, PLAN_LATER);
    plan_keep(plan, TAG_HELD_GIL, GIL);
    plan_land(plan, other);
    plan_land(plan, released);
}

/* For any string, in two reads. It changes the variable. */
static void plan_copy_any_text(const struct python_layout *layout, struct copy_plan *plan,
                               uint8_t string)
{
    const struct python_offsets *at = &layout->offsets;
    unsigned shift = python_string_state_shift(layout);
    plan_load(plan, LENGTH, string, at->string_length, layout->word_size);
    plan_load(plan, STATE, string, at->string_state, 1);
    plan_and(plan, SCRATCH, STATE, STRING_IS_ASCII << shift);
    plan_label is_ascii = plan_jump_unless_zero(plan, SCRATCH, PLAN_LATER);
    plan_set(plan, string, string, python_string_wide_shift(layout));
    plan_land(plan, is_ascii);

    plan_and(plan, STATE, STATE, STRING_KIND << shift);
    plan_label doubling =
        plan_jump_when(plan, PLAN_JUMP_IF_BELOW, STATE, PLAN_ZERO, 2 << shift, PLAN_LATER);
    plan_add(plan, LENGTH, LENGTH, 1);
    plan_shift_right(plan, STATE, STATE, 1);
    plan_jump(plan, doubling);
    plan_land(plan, doubling);
    plan_copy_up_to(plan, TAG_TEXT, string, at->string_ascii, LENGTH, MAX_COMPARED_TEXT);
}

/* One read serves for an ASCII string of up to that length. */
static void plan_copy_text(const struct python_layout *layout, struct copy_plan *plan,
                           uint8_t string, size_t usual_length)
{
    const struct python_offsets *at = &layout->offsets;
    size_t header_size = at->string_ascii - at->string_length;
    plan_copy(plan, TAG_STRING, string, at->string_length, header_size + usual_length);
    plan_take(plan, LENGTH, 0, layout->word_size);
    plan_take(plan, STATE, at->string_state - at->string_length, 1);
    plan_trim(plan, LENGTH, (int64_t)header_size);
    plan_and(plan, STATE, STATE, STRING_IS_ASCII << python_string_state_shift(layout));
    plan_label is_other = plan_jump_if_zero(plan, STATE, PLAN_LATER);
    plan_label is_whole = plan_jump_when(plan, PLAN_JUMP_IF_BELOW, LENGTH, PLAN_ZERO,
                                         (int64_t)usual_length + 1, PLAN_LATER);
    plan_land(plan, is_other);
    plan_copy_any_text(layout, plan, string);
    plan_land(plan, is_whole);
}

/* Follows the copy of the code object's members. */
static void plan_copy_contents(const struct python_layout *layout, struct copy_plan *plan,
                               plan_label next_frame)
{
    const struct python_offsets *at = &layout->offsets;
    plan_take(plan, NAME, at->code_name - at->code_first_line, layout->word_size);
    plan_take(plan, FILE_NAME, at->code_file - at->code_first_line, layout->word_size);
    plan_copy_text(layout, plan, NAME, USUAL_NAME_LENGTH);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, FILE_NAME, LAST_FILE, 0, next_frame);
    plan_set(plan, LAST_FILE, FILE_NAME, 0);
    plan_copy_text(layout, plan, FILE_NAME, USUAL_PATH_LENGTH);
}

static void plan_copy_list(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    plan_keep(plan, TAG_FIRST, FRAME);
    if (has_cframes(layout)) {
        plan_load(plan, CFRAME, CFRAME, at->cframe_previous, layout->word_size);
        plan_copy(plan, TAG_CALLER, CFRAME, at->cframe_frame, layout->word_size);
        plan_copy(plan, TAG_FREE, THREAD, at->thread_free_frames, layout->word_size);
    }
    plan_label next_frame = plan_jump_if_zero(plan, FRAME, PLAN_LATER);
    plan_copy(plan, TAG_FRAME, FRAME, 0, frame_size(layout));
    plan_take(plan, FRAME, at->frame_previous, layout->word_size);
    plan_take(plan, CODE, at->frame_code, layout->word_size);
    if (layout->minor >= 14)
        plan_and(plan, CODE, CODE, ~REFERENCE_TAG_BITS);
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, CODE, LAST_CODE, 0, next_frame);
    plan_set(plan, LAST_CODE, CODE, 0);
    plan_copy(plan, TAG_CODE, CODE, at->code_first_line, code_members_size(layout));
    if (python_fingerprints_have_texts(layout))
        plan_copy_contents(layout, plan, next_frame);
    plan_jump(plan, next_frame);
    plan_land(plan, next_frame);
}

/* The newest interpreter is the first, and so its frames are taken as the innermost. */
void python_frames_plan(const struct python_layout *layout, struct copy_plan *plan)
{
    const struct python_offsets *at = &layout->offsets;
    size_t word = layout->word_size;
    plan_thread_pointer(plan, ID);
    if (layout->is_windows)
        plan_load(plan, ID, ID, (int64_t)(THREAD_ID_IN_TEB * word), 4);
    plan_jump_if_zero(plan, ID, PLAN_LATER);
    plan_load(plan, NEXT_INTERPRETER, PLAN_ZERO,
              (int64_t)(layout->runtime + at->runtime_interpreters), word);

    plan_label each_interpreter = plan_here(plan);
    plan_set(plan, INTERPRETER, NEXT_INTERPRETER, 0);
    plan_load(plan, NEXT_INTERPRETER, INTERPRETER, at->interpreter_next, word);
    plan_label has_no_state = plan_find_thread(layout, plan);
    plan_keep_held_gil(layout, plan);
    plan_copy_list(layout, plan);
    plan_land(plan, has_no_state);
    plan_jump_unless_zero(plan, NEXT_INTERPRETER, each_interpreter);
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

uint64_t python_fingerprint(const struct python_layout *layout, const struct code_contents *code)
{
    struct cursor members = code->object;
    cursor_bytes(&members, layout->offsets.code_first_line);
    uint64_t texts = !python_fingerprints_have_texts(layout)
                         ? 0
                         : map_mix(hash_of_text(code->name)) ^ hash_of_text(code->file);
    return mix_bytes(texts, members, code_members_size(layout));
}

/* It keeps what an item that is left out would have given. */
struct reader {
    struct copied_items items;
    uint64_t fingerprint;
    uint64_t file;
};

static void read_text(const struct python_layout *layout, struct reader *reader, uint64_t *hash)
{
    struct cursor string = copied_items_take(&reader->items, TAG_STRING).bytes;
    if (string.failed)
        return;
    struct cursor text = copied_items_take(&reader->items, TAG_TEXT).bytes;
    cursor_bytes(&string, layout->offsets.string_ascii - layout->offsets.string_length);
    *hash = hash_of_text(text.failed ? string : text);
}

static void read_fingerprint(const struct python_layout *layout, struct reader *reader)
{
    struct copied_item members = copied_items_take(&reader->items, TAG_CODE);
    if (members.bytes.failed)
        return;
    uint64_t name = 0;
    read_text(layout, reader, &name);
    read_text(layout, reader, &reader->file);
    reader->fingerprint =
        mix_bytes(map_mix(name) ^ reader->file, members.bytes, code_members_size(layout));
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

/* UINT64_MAX if it was not copied. */
static uint64_t read_address(struct reader *reader, unsigned tag)
{
    struct cursor bytes = copied_items_take(&reader->items, tag).bytes;
    return bytes.left ? cursor_unsigned(&bytes, MIN(bytes.left, sizeof(uint64_t))) : UINT64_MAX;
}

/* False if the list is incomplete. */
static bool read_list(const struct python_layout *layout, struct reader *reader, uint64_t address,
                      python_frames *frames)
{
    for (size_t start = frames->count; address;) {
        struct copied_item item = copied_items_take(&reader->items, TAG_FRAME);
        if (item.bytes.left != frame_size(layout))
            return false;
        /* A list that is being changed can be a loop, so compare with the frame halfway. */
        if (frames->count > start &&
            frames->items[(start + frames->count) / 2].address == address) {
            frames->count = 0;
            return false;
        }
        struct python_frame frame = frame_of(layout, address, &item);
        read_fingerprint(layout, reader);
        if (reader->items.is_cut && !reader->items.rest.left)
            return false;
        frame.fingerprint = reader->fingerprint;
        array_push(frames, frame);
        address = copied_item_field(&item, layout->offsets.frame_previous, layout->word_size);
    }
    return !reader->items.is_cut;
}

/* Whether C code that the frame at that address called has called the loop. Only the last
 * frame of a complete list has no caller. */
static bool has_caller(const python_frames *frames, size_t start, uint64_t caller, bool is_complete)
{
    for (size_t index = start + 1; index < frames->count + is_complete; index++) {
        if (frames->items[index - 1].is_entry &&
            caller == (index < frames->count ? frames->items[index].address : 0))
            return true;
    }
    return false;
}

/* Adds the frames of one interpreter. False if the outer ones are missing. */
static bool read_state(const struct python_layout *layout, struct reader *reader, uint64_t first,
                       python_frames *frames)
{
    uint64_t caller = read_address(reader, TAG_CALLER);
    uint64_t unused = read_address(reader, TAG_FREE);
    size_t start = frames->count;
    bool is_complete = read_list(layout, reader, first, frames);
    if (has_cframes(layout) && !reader->items.is_cut &&
        !has_caller(frames, start, caller, is_complete))
        frames->count = 0;
    /* The innermost frame has been popped. */
    if (frames->count > start && first == unused)
        memmove(frames->items + start, frames->items + start + 1,
                (--frames->count - start) * sizeof(*frames->items));
    /* The base frame lies in the thread's state, below the first call of the loop. */
    if (layout->minor >= 15 && is_complete && frames->count > start + 1 &&
        frames->items[frames->count - 1].is_on_stack &&
        frames->items[frames->count - 2].is_on_stack)
        frames->count--;
    if (frames->count <= start)
        return is_complete && frames->count == start;
    frames->items[frames->count - 1].is_outermost = true;
    return is_complete && frames->items[frames->count - 1].is_entry;
}

bool python_frames_read(const struct python_layout *layout, struct copied_items items,
                        python_frames *frames)
{
    struct reader reader = {.items = items};
    frames->count = 0;
    for (;;) {
        copied_items_take(&reader.items, TAG_HELD_GIL);
        uint64_t first = read_address(&reader, TAG_FIRST);
        if (first == UINT64_MAX)
            return true;
        if (!read_state(layout, &reader, first, frames))
            return false;
    }
}

uint64_t python_frames_held_gil(struct copied_items items)
{
    struct cursor address = copied_items_take(&items, TAG_HELD_GIL).bytes;
    return cursor_u64(&address);
}
