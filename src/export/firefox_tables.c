#include "export/firefox_tables.h"

#include <inttypes.h>

#include "base/intern.h"

/* Rows refer to each other by a number that is their index plus one, and 0 for none. */
struct frame_row {
    const struct call *call;
    uint32_t function;
    uint32_t symbol;
};

struct function_row {
    uint32_t name;
    uint32_t library; /* each has a resource of the same number */
    uint32_t source;
};

struct symbol_row {
    uint64_t address;
    uint32_t library;
    uint32_t name;
};

struct library_row {
    const struct catalog_module *part;
    const struct module *module; /* NULL for a jar or an assembly that no frame lies in */
    uint32_t name;
};

struct tables {
    const struct export_stacks *stacks;
    const struct profile *profile;
    struct json *json;
    struct export_stream *stream;
    struct intern_table strings;
    struct map known; /* (table and first key, second key) -> number */
    uint32_t *frame_of_call;
    ARRAY(struct frame_row) frames;
    ARRAY(struct function_row) functions;
    ARRAY(struct symbol_row) symbols;
    ARRAY(struct library_row) libraries;
    ARRAY(uint32_t) sources;
};

enum table {
    TABLE_FRAMES,
    TABLE_FUNCTIONS,
    TABLE_SYMBOLS,
    TABLE_LIBRARIES,
    TABLE_SOURCES,
};

#define COLUMN(key, table, ...) \
    FIREFOX_COLUMN(tables->json, tables->stream, key, tables->table.count, __VA_ARGS__)
#define FILL(key, table, literal) \
    firefox_tables_fill(tables->json, tables->stream, key, tables->table.count, literal)

void firefox_tables_fill(struct json *json, struct export_stream *stream, const char *key,
                         size_t count, const char *literal)
{
    FIREFOX_COLUMN(json, stream, key, count, json_literal(json, NULL, literal));
}

static void write_known(struct json *json, bool is_known, uint64_t value, const char *unknown)
{
    if (is_known)
        json_integer(json, NULL, value);
    else
        json_literal(json, NULL, unknown);
}

void firefox_tables_index(struct json *json, uint64_t number)
{
    write_known(json, number, number - 1, "null");
}

static void write_category(struct json *json, const char *name, const char *colour, bool is_code)
{
    json_open(json, NULL, '{');
    json_string(json, "name", name);
    json_string(json, "color", colour);
    json_open(json, "subcategories", '[');
    json_string(json, NULL, "Other");
    for (enum code_kind kind = CODE_PLAIN + 1; is_code && kind < CODE_KIND_COUNT; kind++)
        json_string(json, NULL, code_kind_key(kind));
    json_close(json, ']');
    json_close(json, '}');
}

void firefox_tables_write_categories(struct json *json)
{
    json_open(json, "categories", '[');
    write_category(json, "Other", "grey", false);
    write_category(json, "User", "yellow", true);
    write_category(json, "System", "lightblue", true);
    write_category(json, "Kernel", "orange", true);
    for (uint32_t number = 1; number <= runtime_last_number(); number++) {
        const struct runtime_type *type = runtime_type_by_number(number);
        write_category(json, type->title, type->firefox_colour, true);
    }
    write_category(json, "Generated", "magenta", true);
    write_category(json, "Wait", "red", false);
    write_category(json, "Idle wait", "darkgrey", false);
    json_close(json, ']');
}

static uint32_t category_of(const struct tables *tables, const struct call *call)
{
    const struct catalog_module *module =
        tables->profile->catalog.functions.items[call->function].module;
    if (!call->frame || module->kind == MODULE_UNSAMPLED)
        return FIREFOX_OTHER;
    if (module->runtime)
        return FIREFOX_KERNEL + module->runtime;
    if (module->kind != MODULE_NATIVE)
        return module->kind == MODULE_KERNEL ? FIREFOX_KERNEL : FIREFOX_GENERATED;
    return module->system ? FIREFOX_SYSTEM : FIREFOX_USER;
}

/* The row's number. If that is above `count`, the row is new, and the caller adds it. */
static uint32_t find(struct tables *tables, enum table table, uint32_t first, uint64_t second,
                     size_t count)
{
    uint64_t number = map_get(&tables->known, (uint64_t)table << 32 | first, second);
    if (!number)
        map_put(&tables->known, (uint64_t)table << 32 | first, second, count + 1);
    return (uint32_t)(number ? number : count + 1);
}

static uint32_t library_of(struct tables *tables, uint32_t module)
{
    const struct catalog_module *part = &tables->profile->catalog.modules.items[module];
    uint32_t number =
        module ? find(tables, TABLE_LIBRARIES, module, 0, tables->libraries.count) : 0;
    if (number > tables->libraries.count)
        array_push(&tables->libraries,
                   (struct library_row){part, NULL, intern_string(&tables->strings, part->name)});
    return number;
}

static uint32_t name_of(struct tables *tables, uint32_t function)
{
    return intern_string(&tables->strings, tables->profile->catalog.functions.items[function].name);
}

static uint32_t source_of(struct tables *tables, const char *path)
{
    uint32_t name = intern_string(&tables->strings, path);
    uint32_t number = name ? find(tables, TABLE_SOURCES, name, 0, tables->sources.count) : 0;
    if (number > tables->sources.count)
        array_push(&tables->sources, name);
    return number;
}

/* A function has one source here, which is the first that is known. */
static uint32_t function_of(struct tables *tables, const struct call *call)
{
    uint32_t number = find(tables, TABLE_FUNCTIONS, call->function, 0, tables->functions.count);
    if (number > tables->functions.count) {
        uint32_t name = name_of(tables, call->function);
        uint32_t module = catalog_module_of(&tables->profile->catalog, call->function);
        array_push(&tables->functions, (struct function_row){name, library_of(tables, module), 0});
    }
    struct function_row *function = &tables->functions.items[number - 1];
    if (!function->source)
        function->source = source_of(tables, export_stacks_location(tables->stacks, call)->file);
    return number;
}

/* Generated code has no addresses, and the format none beyond 31 bits, as the kernel's are. */
static uint32_t symbol_of(struct tables *tables, const struct call *call)
{
    const struct recording *recording = tables->profile->recording;
    const struct recorded_frame *frame = &recording->frames.items[call->frame];
    const struct catalog_frame *named = &tables->profile->catalog.frames[call->frame];
    const struct module *module = &recording->modules.items[frame->frame.module];
    if (!call->frame || module->kind == MODULE_JIT || module->kind == MODULE_UNSAMPLED)
        return 0;
    uint32_t library = library_of(tables, named->module);
    tables->libraries.items[library - 1].module = module;
    if (frame->frame.offset > INT32_MAX || frame->name.start > INT32_MAX)
        return 0;
    uint32_t name = name_of(tables, named->functions[named->count - 1]);
    uint32_t number =
        find(tables, TABLE_SYMBOLS, library, frame->name.start << 32 | name, tables->symbols.count);
    if (number > tables->symbols.count)
        array_push(&tables->symbols, (struct symbol_row){frame->name.start, library, name});
    return number;
}

static void add_frames(struct tables *tables)
{
    const struct call_tree *tree = &tables->stacks->tree;
    for (size_t index = 1; index < tree->calls.count; index++) {
        const struct call *call = &tree->calls.items[index];
        uint32_t number = find(tables, TABLE_FRAMES, call->frame,
                               (uint64_t)call->function << 8 | call->level, tables->frames.count);
        tables->frame_of_call[index] = number;
        if (number <= tables->frames.count)
            continue;
        uint32_t function = function_of(tables, call);
        array_push(&tables->frames, (struct frame_row){call, function, symbol_of(tables, call)});
    }
}

/* The ids are those by which symbol servers know a binary and its debug file. */
static void write_library(struct json *json, const struct library_row *library)
{
    struct module module = library->module ? *library->module : (struct module){0};
    struct module debug = {.path = library->part->path, .runtime = library->part->runtime};
    AUTO_FREE char *code_id = NULL;
    if (module_is_pe(&module)) {
        debug = (struct module){.path = module.debug_path ? module.debug_path : module.path,
                                .stamp = module.stamp};
        code_id = heap_format("%08" PRIX32 "%" PRIx32, module.stamp.time, module.stamp.size);
    } else if (module.build_id.size) {
        code_id = heap_string(build_id_hex(&module.build_id).text);
        /* Breakpad takes the first 16 bytes for the GUID, and 0 for the age. */
        for (size_t at = MIN(module.build_id.size, 16); at < BUILD_ID_MAX_SIZE; at++)
            module.build_id.bytes[at] = 0;
    }
    json_open(json, NULL, '{');
    json_string(json, "arch", "");
    json_string(json, "name", library->part->name);
    json_string(json, "path", library->part->path);
    json_string(json, "debugName", module_name(&debug));
    json_string(json, "debugPath", debug.path);
    json_string(json, "breakpadId",
                module.build_id.size ? build_id_store_key(&module.build_id).text : "");
    json_string(json, "codeId", code_id);
    json_close(json, '}');
}

static void close_table(struct json *json, size_t count)
{
    json_integer(json, "length", count);
    json_close(json, '}');
}

static void write_stacks(struct tables *tables)
{
    struct json *json = tables->json;
    const struct call *calls = tables->stacks->tree.calls.items;
    size_t count = tables->stacks->tree.calls.count - 1;
    json_open(json, "stackTable", '{');
    FIREFOX_COLUMN(json, tables->stream, "frame", count,
                   firefox_tables_index(json, tables->frame_of_call[row + 1]));
    FIREFOX_COLUMN(json, tables->stream, "prefix", count,
                   firefox_tables_index(json, calls[row + 1].parent));
    close_table(json, count);
}

static void write_line(struct tables *tables, const struct frame_row *frame)
{
    const struct location *location = export_stacks_location(tables->stacks, frame->call);
    uint32_t source = tables->functions.items[frame->function - 1].source;
    bool is_in_source = !source || tables->sources.items[source - 1] ==
                                       intern_find(&tables->strings, location->file);
    write_known(tables->json, location->line && is_in_source, location->line, "null");
}

static void write_frames(struct tables *tables)
{
    struct json *json = tables->json;
    const struct frame_row *rows = tables->frames.items;
    const struct recorded_frame *frames = tables->profile->recording->frames.items;
    json_open(json, "frameTable", '{');
    COLUMN("address", frames,
           write_known(json, rows[row].symbol, frames[rows[row].call->frame].frame.offset, "-1"));
    COLUMN("inlineDepth", frames, json_integer(json, NULL, rows[row].call->level));
    COLUMN("category", frames, json_integer(json, NULL, category_of(tables, rows[row].call)));
    COLUMN("subcategory", frames,
           json_integer(json, NULL, frames[rows[row].call->frame].name.kind));
    COLUMN("func", frames, firefox_tables_index(json, rows[row].function));
    COLUMN("nativeSymbol", frames, firefox_tables_index(json, rows[row].symbol));
    COLUMN("line", frames, write_line(tables, &rows[row]));
    FILL("column", frames, "null");
    FILL("innerWindowID", frames, "0");
    close_table(json, tables->frames.count);
}

static void write_functions(struct tables *tables)
{
    struct json *json = tables->json;
    const struct function_row *rows = tables->functions.items;
    json_open(json, "funcTable", '{');
    COLUMN("name", functions, firefox_tables_index(json, rows[row].name));
    COLUMN("resource", functions,
           write_known(json, rows[row].library, rows[row].library - 1, "-1"));
    COLUMN("source", functions, firefox_tables_index(json, rows[row].source));
    FILL("isJS", functions, "false");
    FILL("relevantForJS", functions, "false");
    FILL("lineNumber", functions, "null");
    FILL("columnNumber", functions, "null");
    close_table(json, tables->functions.count);
}

static void write_origins(struct tables *tables)
{
    struct json *json = tables->json;
    json_open(json, "resourceTable", '{');
    COLUMN("lib", libraries, json_integer(json, NULL, row));
    COLUMN("name", libraries, firefox_tables_index(json, tables->libraries.items[row].name));
    FILL("host", libraries, "null");
    FILL("type", libraries, "1"); /* resourceTypes.library */
    close_table(json, tables->libraries.count);

    json_open(json, "nativeSymbols", '{');
    COLUMN("libIndex", symbols, firefox_tables_index(json, tables->symbols.items[row].library));
    COLUMN("address", symbols, json_integer(json, NULL, tables->symbols.items[row].address));
    COLUMN("name", symbols, firefox_tables_index(json, tables->symbols.items[row].name));
    FILL("functionSize", symbols, "null");
    close_table(json, tables->symbols.count);

    json_open(json, "sources", '{');
    COLUMN("filename", sources, firefox_tables_index(json, tables->sources.items[row]));
    FILL("uuid", sources, "null");
    close_table(json, tables->sources.count);
}

void firefox_tables_write(const struct export_stacks *stacks, struct json *json,
                          struct export_stream *stream)
{
    AUTO_FREE uint32_t *frame_of_call = heap_allocate(stacks->tree.calls.count, sizeof(uint32_t));
    struct tables tables = {stacks, stacks->source->profile, json, stream,
                            .frame_of_call = frame_of_call};
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        intern_string(&tables.strings, wait_kind_key(kind));
    add_frames(&tables);
    FIREFOX_COLUMN(json, stream, "libs", tables.libraries.count,
                   write_library(json, &tables.libraries.items[row]));
    json_open(json, "shared", '{');
    write_stacks(&tables);
    write_frames(&tables);
    write_functions(&tables);
    write_origins(&tables);
    FIREFOX_COLUMN(json, stream, "stringArray", tables.strings.entries.count,
                   json_string(json, NULL, tables.strings.entries.items[row].bytes));
    json_close(json, '}');
    intern_deinit(&tables.strings);
    map_deinit(&tables.known);
    array_deinit(&tables.frames);
    array_deinit(&tables.functions);
    array_deinit(&tables.symbols);
    array_deinit(&tables.libraries);
    array_deinit(&tables.sources);
}
