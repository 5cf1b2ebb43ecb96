#include "runtime/python/code_objects.h"

#include "runtime/python/line_table.h"
#include "runtime/python/module_names.h"
#include "runtime/python/objects.h"

/* Most code that is made at run time runs once, so a full cache keeps only what is in use. */
#define IDLE_TIME_WHEN_FULL SECOND

enum {
    MAX_CACHED_BYTES = 8 << 20,
    TOKEN_COST = 2 * sizeof(struct map_entry),
    INSTRUCTION_SIZE = 2,
};

struct code_object {
    char *name;
    char *file;
    char *module;
    uint32_t first_line;
    uint64_t instructions_size; /* from 3.11 */
    line_rows lines;
    struct map tokens; /* by instruction */
    uint64_t used_at;
    size_t size;
};

static void destroy(struct code_object *code)
{
    free(code->name);
    free(code->file);
    free(code->module);
    array_deinit(&code->lines);
    map_deinit(&code->tokens);
    free(code);
}

/* A code object as it was read, and what it points to. */
struct reading {
    struct buffer object;
    struct buffer name;
    struct buffer file;
    struct buffer lines;
    unsigned name_kind;
    unsigned file_kind;
};

static void reading_deinit(struct reading *reading)
{
    buffer_deinit(&reading->object);
    buffer_deinit(&reading->name);
    buffer_deinit(&reading->file);
    buffer_deinit(&reading->lines);
}

static struct cursor contents_of(const struct buffer *buffer)
{
    return cursor_over(buffer->bytes, buffer->size);
}

static uint64_t member(const struct reading *reading, size_t offset, size_t size)
{
    return copied_item_field(&(struct copied_item){.bytes = contents_of(&reading->object)}, offset,
                             size);
}

static bool read_object(struct code_objects *objects, uint64_t address, struct reading *reading)
{
    const struct python_layout *layout = objects->layout;
    size_t size = layout->offsets.code_lines + layout->word_size;
    reading->object.size = 0;
    return live_read(objects->process, address, buffer_extend(&reading->object, size), size) &&
           member(reading, layout->offsets.object_type, layout->word_size) == layout->code_type &&
           python_object_is_alive(layout, address, contents_of(&reading->object));
}

/* The object is read again at the end. If it is still alive then, so was all that it points to. */
static bool read_all(struct code_objects *objects, const struct python_frame *frame,
                     struct reading *reading)
{
    const struct python_layout *layout = objects->layout;
    const struct python_offsets *at = &layout->offsets;
    struct live_process *process = objects->process;
    if (!read_object(objects, frame->code, reading))
        return false;
    uint64_t name = member(reading, at->code_name, layout->word_size);
    uint64_t file = member(reading, at->code_file, layout->word_size);
    uint64_t lines = member(reading, at->code_lines, layout->word_size);
    reading->name_kind = python_read_string(process, layout, name, &reading->name);
    reading->file_kind = python_read_string(process, layout, file, &reading->file);
    if (!reading->name_kind || !reading->file_kind ||
        !python_read_bytes(process, layout, lines, &reading->lines))
        return false;
    struct code_contents contents = {contents_of(&reading->object), contents_of(&reading->name),
                                     contents_of(&reading->file)};
    return python_fingerprint(layout, &contents) == frame->fingerprint &&
           read_object(objects, frame->code, reading) &&
           python_fingerprint(layout, &contents) == frame->fingerprint;
}

/* NULL if it is no longer the object that the frame ran. */
static struct code_object *add_code(struct code_objects *objects, const struct python_frame *frame)
{
    CLEANUP(reading_deinit) struct reading reading = {0};
    if (!read_all(objects, frame, &reading))
        return NULL;
    const struct python_layout *layout = objects->layout;
    struct code_object *code = heap_allocate(1, sizeof(*code));
    *code = (struct code_object){
        .name = python_decode_string(contents_of(&reading.name), reading.name_kind),
        .file = python_decode_string(contents_of(&reading.file), reading.file_kind),
        .first_line = (uint32_t)member(&reading, layout->offsets.code_first_line, 4),
        .instructions_size =
            INSTRUCTION_SIZE * member(&reading, layout->offsets.object_size, layout->word_size),
    };
    code->module = python_module_name(code->file, layout->home);
    line_table_decode(layout->minor, contents_of(&reading.lines), code->first_line, &code->lines);
    code->size = sizeof(*code) + strlen(code->name) + 2 * strlen(code->file) +
                 code->lines.capacity * sizeof(*code->lines.items);
    objects->size += code->size;
    map_put_pointer(&objects->by_fingerprint, frame->code, frame->fingerprint, code);
    return code;
}

/* Where the frame's bytecode begins. A copy lies in a _PyCodeArray, after its length. */
static uint64_t find_instructions(struct code_objects *objects, const struct python_frame *frame)
{
    const struct python_layout *layout = objects->layout;
    if (!frame->copy)
        return frame->code + layout->offsets.code_instructions;
    uint64_t copies = live_peek_word(objects->process, frame->code + layout->offsets.code_copies);
    return live_peek_word(objects->process, copies + (frame->copy + 1ULL) * layout->word_size);
}

static uint32_t line_of(struct code_objects *objects, const struct code_object *code,
                        const struct python_frame *frame)
{
    bool is_address = objects->layout->minor >= 11;
    uint64_t offset = frame->instruction - (is_address ? find_instructions(objects, frame) : 0);
    if (offset >= (uint64_t)-INSTRUCTION_SIZE)
        return code->first_line;
    return is_address && offset >= code->instructions_size ? 0
                                                           : line_table_find(&code->lines, offset);
}

/* From 3.13, a call of a class has a frame of _Py_InitCleanup around its __init__
 * (Python/specialize.c). */
static bool is_shim(const struct code_object *code)
{
    return strcmp(code->file, "__init__") == 0 && strcmp(code->name, "__init__") == 0;
}

uint64_t code_objects_token(struct code_objects *objects, const struct python_frame *frame)
{
    struct code_object *code =
        map_get_pointer(&objects->by_fingerprint, frame->code, frame->fingerprint)
            ?: add_code(objects, frame);
    if (!code)
        return jit_symbols_add(objects->names, &(struct frame_name){.cause = UNNAMED_REPLACED,
                                                                    .kind = CODE_INTERPRETED});
    code->used_at = objects->time;
    uint64_t token = map_get(&code->tokens, frame->instruction, 0);
    if (jit_symbols_is_current(objects->names, token))
        return token;
    if (is_shim(code))
        return 0;
    code->size += token ? 0 : TOKEN_COST;
    objects->size += token ? 0 : TOKEN_COST;
    struct location location = {code->name, code->file, line_of(objects, code, frame),
                                code->module};
    token = jit_symbols_add(objects->names,
                            &(struct frame_name){&location, 1, .kind = CODE_INTERPRETED});
    map_put(&code->tokens, frame->instruction, 0, token);
    return token;
}

static void drop_idle(struct code_objects *objects, uint64_t idle_time)
{
    struct map kept = {0};
    map_each (entry, &objects->by_fingerprint) {
        struct code_object *code = entry->pointer;
        if (objects->time - MIN(code->used_at, objects->time) < idle_time) {
            map_put_pointer(&kept, entry->first, entry->second, code);
        } else {
            objects->size -= code->size;
            destroy(code);
        }
    }
    map_deinit(&objects->by_fingerprint);
    objects->by_fingerprint = kept;
}

void code_objects_sweep(struct code_objects *objects)
{
    bool is_full = objects->size > MAX_CACHED_BYTES;
    if (!is_full && !sweep_is_due(&objects->schedule, objects->by_fingerprint.count, objects->time))
        return;
    drop_idle(objects, is_full ? IDLE_TIME_WHEN_FULL : SWEEP_IDLE_TIME);
    if (is_full && objects->size > MAX_CACHED_BYTES / 2)
        code_objects_clear(objects);
    sweep_note_done(&objects->schedule, objects->by_fingerprint.count, objects->time);
}

void code_objects_clear(struct code_objects *objects)
{
    drop_idle(objects, 0);
}
