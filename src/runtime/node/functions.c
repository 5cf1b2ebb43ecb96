#include "runtime/node/functions.h"

#include "runtime/node/tables.h"

/* src/objects/scope-info.tq. The names and the properties of the locals follow the fixed fields,
 * and then each optional field for which a flag is set. */
enum {
    SCOPE_FLAGS = 1, /* these count words */
    SCOPE_LOCAL_COUNT = 3,
    SCOPE_FIXED_WORDS = 4,
    SCOPE_POSITION_WORDS = 2,
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_FUNCTION_VARIABLE = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    MAX_INLINE_LOCAL_NAMES = 75, /* from there on, one table holds them */
};

enum {
    INTERPRETER_DATA_BYTECODE = 8, /* src/objects/shared-function-info.tq */
    MAX_CACHED_BYTES = 16 << 20,
};

v8_function_id v8_read_function_id(struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = &heap->layout;
    uint32_t literal_id;
    if (v8_type(heap, shared) != layout->shared_type ||
        !v8_read(heap, shared, layout->shared_flags + 4, &literal_id, sizeof(literal_id)))
        return 0;
    uint64_t script = v8_field(heap, shared, layout->shared_script);
    if (layout->has_debug_info_in_script_slot &&
        v8_field(heap, script, V8_DEBUG_INFO_SHARED) == shared)
        script = v8_field(heap, script, V8_DEBUG_INFO_SCRIPT);
    return v8_type(heap, script) == layout->script_type
               ? v8_function_id_of(v8_field(heap, script, V8_SCRIPT_ID), literal_id)
               : 0;
}

v8_function_id v8_read_literal_id(struct v8_heap *heap, uint64_t literals, int32_t index,
                                  struct map *known)
{
    v8_function_id id = map_get(known, (uint32_t)index, 0)
                            ?: v8_read_function_id(heap, v8_strong(v8_item(heap, literals, index)));
    if (id)
        map_put(known, (uint32_t)index, 0, id);
    return id;
}

/* The function's SharedFunctionInfo at present, or 0. Its script refers to it weakly. */
static uint64_t locate(struct v8_functions *functions, const struct v8_isolate *isolate,
                       struct v8_script *script, v8_function_id id)
{
    struct v8_heap *heap = functions->scripts.isolates->heap;
    uint64_t object = v8_scripts_locate(&functions->scripts, isolate, script);
    uint64_t shared =
        v8_strong(v8_item(heap, v8_field(heap, object, V8_SCRIPT_FUNCTIONS), (uint32_t)id));
    return v8_read_function_id(heap, shared) == id ? shared : 0;
}

struct names {
    uint64_t given;
    uint64_t inferred; /* from what it is assigned to, such as "Server.prototype.listen" */
    int32_t start;
};

/* The scope of a module has one more fixed field from V8 13, but no name. */
static struct names names_in_scope(struct v8_heap *heap, uint64_t scope)
{
    uint64_t fixed[SCOPE_FIXED_WORDS + 1];
    struct names names = {.start = V8_NO_POSITION};
    if (!v8_read(heap, scope, 0, fixed, sizeof(fixed)))
        return names;
    bool has_positions = heap->layout.has_fixed_scope_positions;
    uint32_t flags = (uint32_t)(fixed[SCOPE_FLAGS] >> (has_positions ? 0 : 32));
    int64_t locals = v8_smi(fixed[SCOPE_LOCAL_COUNT]);
    int64_t word = SCOPE_FIXED_WORDS + (has_positions ? SCOPE_POSITION_WORDS : 0) + locals +
                   (locals < MAX_INLINE_LOCAL_NAMES ? locals : 1) +
                   !!(flags & SCOPE_HAS_CLASS_VARIABLE);
    if (flags & SCOPE_FUNCTION_VARIABLE) {
        names.given = v8_field(heap, scope, word * V8_WORD);
        word += 2;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME)
        names.inferred = v8_field(heap, scope, word++ * V8_WORD);
    uint64_t start =
        has_positions ? fixed[SCOPE_FIXED_WORDS] : v8_field(heap, scope, word * V8_WORD);
    names.start = (uint32_t)start ? V8_NO_POSITION : v8_smi(start);
    return names;
}

static const char *last_part(const char *file)
{
    const char *part = file + strlen(file);
    while (part > file && !strchr("/\\:", part[-1]))
        part--;
    return part;
}

/* A function without a name is told from the others of its module by where it starts. */
static char *read_name(struct v8_heap *heap, uint64_t shared, struct v8_function *function)
{
    uint64_t name = v8_field(heap, shared, heap->layout.shared_name);
    struct names names = {name, .start = V8_NO_POSITION};
    if (v8_type(heap, name) == heap->layout.scope_type)
        names = names_in_scope(heap, name);
    function->start = names.start;
    struct buffer text = {0};
    v8_append_name(heap, names.given, &text);
    if (!text.size)
        v8_append_name(heap, names.inferred, &text);
    uint32_t line = v8_script_line(function->script, names.start);
    if (!text.size)
        buffer_format(&text, "<anonymous@%s:%u>", last_part(function->script->file), line);
    return buffer_string(&text);
}

/* The function's data is its bytecode, or its baseline Code, or holds an interpreter of its own. */
static uint64_t bytecode_of(struct v8_heap *heap, uint64_t data)
{
    if (v8_type(heap, data) == heap->layout.code_type)
        data = v8_field(heap, data, heap->layout.code_data);
    if (v8_type(heap, data) != heap->layout.bytecode_type)
        data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
    return v8_type(heap, data) == heap->layout.bytecode_type ? data : 0;
}

static void read_positions(struct v8_heap *heap, uint64_t bytecode, v8_positions *positions)
{
    CLEANUP(buffer_deinit) struct buffer table = {0};
    v8_append_bytes(heap, v8_field(heap, bytecode, heap->layout.bytecode_positions), V8_ARRAY_ITEMS,
                    &table);
    v8_positions_decode(cursor_over(table.bytes, table.size), heap->layout.position_flag_bits,
                        positions);
}

static void destroy_function(struct v8_function *function)
{
    free(function->name);
    array_deinit(&function->positions);
    free(function);
}

static struct v8_function *read_function(struct v8_functions *functions,
                                         const struct v8_isolate *isolate, v8_function_id id)
{
    struct v8_heap *heap = functions->scripts.isolates->heap;
    struct v8_script *script = v8_scripts_find(&functions->scripts, isolate, v8_smi(id));
    uint64_t shared = script ? locate(functions, isolate, script, id) : 0;
    if (!shared)
        return NULL;
    struct v8_function *function = heap_allocate(1, sizeof(*function));
    function->script = script;
    heap->has_failed = false;
    function->name = read_name(heap, shared, function);
    read_positions(heap, bytecode_of(heap, v8_field(heap, shared, V8_SHARED_DATA)),
                   &function->positions);
    /* The collector runs while this reads. */
    AUTO_FREE char *again = read_name(heap, shared, function);
    if (!heap->has_failed && strcmp(again, function->name) == 0 &&
        locate(functions, isolate, script, id) == shared)
        return function;
    destroy_function(function);
    return NULL;
}

const struct v8_function *v8_functions_find(struct v8_functions *functions,
                                            const struct v8_isolate *isolate, v8_function_id id)
{
    struct v8_function *function = map_get_pointer(&functions->known, isolate->serial, id);
    if (function || !id || map_get(&functions->missing, isolate->serial, id))
        return function;
    function = read_function(functions, isolate, id);
    if (!function) {
        map_put(&functions->missing, isolate->serial, id, 1);
        return NULL;
    }
    functions->size += sizeof(*function) + strlen(function->name) +
                       function->positions.capacity * sizeof(*function->positions.items);
    map_put_pointer(&functions->known, isolate->serial, id, function);
    return function;
}

bool v8_functions_map_baseline(struct v8_functions *functions, const struct v8_isolate *isolate,
                               v8_function_id id, uint64_t code, v8_positions *positions)
{
    struct v8_heap *heap = functions->scripts.isolates->heap;
    const struct v8_function *function = v8_functions_find(functions, isolate, id);
    uint64_t shared = function ? locate(functions, isolate, function->script, id) : 0;
    if (!shared || v8_field(heap, shared, V8_SHARED_DATA) != code)
        return false;
    if (!functions->has_searched_for_sizes)
        v8_find_bytecode_sizes(heap, &functions->sizes);
    functions->has_searched_for_sizes = true;
    CLEANUP(buffer_deinit) struct buffer bytecode = {0};
    CLEANUP(buffer_deinit) struct buffer table = {0};
    heap->has_failed = false;
    v8_append_bytes(heap, bytecode_of(heap, code), heap->layout.bytecode_start, &bytecode);
    v8_append_bytes(heap, v8_field(heap, code, heap->layout.code_data + V8_WORD), V8_ARRAY_ITEMS,
                    &table);
    if (heap->has_failed)
        return false;
    v8_positions_of_baseline(cursor_over(table.bytes, table.size),
                             cursor_over(bytecode.bytes, bytecode.size), &functions->sizes,
                             &function->positions, positions);
    return true;
}

struct location v8_function_location(const struct v8_function *function, int32_t character)
{
    const struct v8_script *script = function->script;
    return (struct location){function->name, script->file, v8_script_line(script, character),
                             script->module};
}

void v8_functions_poll(struct v8_functions *functions)
{
    map_deinit(&functions->missing);
    if (functions->size + functions->scripts.size > MAX_CACHED_BYTES)
        v8_functions_deinit(functions);
}

void v8_functions_deinit(struct v8_functions *functions)
{
    map_each (entry, &functions->known)
        destroy_function(entry->pointer);
    map_deinit(&functions->known);
    map_deinit(&functions->missing);
    v8_scripts_deinit(&functions->scripts);
    functions->size = 0;
}
