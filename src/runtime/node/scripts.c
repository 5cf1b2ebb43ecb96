#include "runtime/node/scripts.h"

#include "runtime/node/node.h"

#define FILE_URL "file://"
#define DEBIAN_PACKAGES "/usr/share/nodejs/"

enum {
    MAX_SCRIPTS_LISTED = 1 << 20,
    MAX_SOURCE_LENGTH = 64 << 20,
    MAX_LINES = 1 << 21,
    /* A script that was compiled in the background is listed after some with higher ids. */
    MAX_DISORDER = 16,
    LINE_SEPARATOR = 0x2028,
    PARAGRAPH_SEPARATOR = 0x2029,
};

static int32_t id_of(struct v8_heap *heap, uint64_t script)
{
    return v8_smi(v8_field(heap, script, V8_SCRIPT_ID));
}

static uint64_t listed_at(struct v8_heap *heap, uint64_t list, size_t index, int32_t id)
{
    if ((int64_t)index >= v8_smi(v8_field(heap, list, V8_WEAK_LIST_LENGTH)))
        return 0;
    uint64_t script =
        v8_strong(v8_field(heap, list, V8_WEAK_LIST_ITEMS + (int64_t)index * V8_WORD));
    return id_of(heap, script) == id && v8_type(heap, script) == heap->layout.script_type ? script
                                                                                          : 0;
}

/* The index of the script with that id, or any other if it is not there. */
static size_t search_list(struct v8_heap *heap, uint64_t list, int32_t id)
{
    size_t length = (uint32_t)v8_smi(v8_field(heap, list, V8_WEAK_LIST_LENGTH));
    if (!length || length > MAX_SCRIPTS_LISTED)
        return 0;
    AUTO_FREE uint64_t *items = heap_allocate(length, sizeof(*items));
    AUTO_FREE uint32_t *alive = heap_allocate(length, sizeof(*alive));
    if (!v8_read(heap, list, V8_WEAK_LIST_ITEMS, items, length * sizeof(*items)))
        return 0;
    size_t count = 0;
    for (uint32_t index = 0; index < length; index++) {
        if (v8_strong(items[index]))
            alive[count++] = index;
    }
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int32_t found = id_of(heap, v8_strong(items[alive[middle]]));
        if (found == id)
            return alive[middle];
        if (found < id)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t at = low - MIN(low, MAX_DISORDER); at < MIN(count, low + MAX_DISORDER); at++) {
        if (id_of(heap, v8_strong(items[alive[at]])) == id)
            return alive[at];
    }
    return 0;
}

/* The collector clears the list's reference to a script before it frees anything. */
uint64_t v8_scripts_locate(struct v8_scripts *scripts, const struct v8_isolate *isolate,
                           struct v8_script *script)
{
    struct v8_heap *heap = scripts->isolates->heap;
    uint64_t list = v8_isolates_scripts(scripts->isolates, isolate);
    uint64_t object = listed_at(heap, list, script->index, script->id);
    if (object)
        return object;
    script->index = search_list(heap, list, script->id);
    return listed_at(heap, list, script->index, script->id);
}

struct line_finder {
    struct v8_text_sink sink;
    struct v8_script *script;
    uint32_t position;
    bool follows_return;
};

/* The terminators are those of ECMA-262, 12.3. */
static void find_lines(struct v8_text_sink *sink, const uint8_t *bytes, size_t count, size_t width)
{
    struct line_finder *self = CONTAINER_OF(sink, struct line_finder, sink);
    __auto_type starts = &self->script->line_starts;
    for (size_t index = 0; index < count && starts->count <= MAX_LINES; index++) {
        unsigned unit = width == 1 ? bytes[index] : bytes[2 * index] | bytes[2 * index + 1] << 8U;
        self->position++;
        if (unit == '\n' && self->follows_return)
            starts->count--;
        if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR)
            array_push(starts, self->position);
        self->follows_return = unit == '\r';
    }
}

static void read_lines(struct v8_heap *heap, uint64_t object, struct v8_script *script)
{
    struct line_finder finder = {{find_lines}, .script = script};
    script->first_line = v8_smi(v8_field(heap, object, V8_SCRIPT_LINE_OFFSET));
    array_push(&script->line_starts, 0);
    if (!v8_read_string(heap, v8_field(heap, object, V8_SCRIPT_SOURCE), MAX_SOURCE_LENGTH,
                        &finder.sink) ||
        finder.position == MAX_SOURCE_LENGTH || script->line_starts.count > MAX_LINES)
        array_deinit(&script->line_starts);
}

/* As in a backtrace, a sourceURL comment overrides the name. */
static char *read_name(struct v8_heap *heap, uint64_t object)
{
    struct buffer name = {0};
    v8_append_name(heap, v8_field(heap, object, heap->layout.script_url), &name);
    if (!name.size)
        v8_append_name(heap, v8_field(heap, object, V8_SCRIPT_NAME), &name);
    return buffer_string(&name);
}

static int hex_digit(char digit)
{
    static const char digits[] = "0123456789ABCDEF";
    const char *found = digit ? strchr(digits, digit) : NULL;
    return found ? (int)(found - digits) : -1;
}

/* The name of an ES module is its URL. */
static void make_path(char *name, bool is_windows)
{
    if (strncmp(name, FILE_URL "/", strlen(FILE_URL "/")) != 0)
        return;
    const char *from = name + strlen(FILE_URL) + is_windows;
    for (; *from; from++) {
        bool is_escape = *from == '%' && hex_digit(from[1]) > 0 && hex_digit(from[2]) >= 0;
        *name++ = (char)(is_escape ? hex_digit(from[1]) << 4 | hex_digit(from[2]) : *from);
        from += is_escape ? 2 : 0;
    }
    *name = 0;
}

/* What follows the innermost folder of packages, or "". */
static const char *below_packages(const char *path)
{
    size_t length = strlen(DEBIAN_PACKAGES);
    const char *rest = strncmp(path, DEBIAN_PACKAGES, length) == 0 ? path + length : "";
    for (const char *at = path; (at = strstr(at, NODE_PACKAGES)); at++) {
        if (at == path || at[-1] == '/')
            rest = at + strlen(NODE_PACKAGES);
    }
    return rest;
}

/* Reports show only what follows a module's last slash, so a package's name has none. Any other
 * script keeps its folder, since an application has many an index.js. */
static char *module_of(const char *file)
{
    if (strncmp(file, "node:", strlen("node:")) == 0)
        return heap_format("%.*s", (int)strcspn(file, "/"), file);
    AUTO_FREE char *path = heap_string(file);
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    const char *package = below_packages(path);
    int length = (int)strcspn(package, "/");
    if (!length)
        return heap_string(*file ? file : "[eval]");
    if (*package != '@' || !package[length])
        return heap_format(NODE_PACKAGES "%.*s", length, package);
    const char *name = package + length + 1;
    return heap_format(NODE_PACKAGES "%.*s+%.*s", length, package, (int)strcspn(name, "/"), name);
}

static void destroy_script(struct v8_script *script)
{
    free(script->file);
    free(script->module);
    array_deinit(&script->line_starts);
    free(script);
}

struct v8_script *v8_scripts_find(struct v8_scripts *scripts, const struct v8_isolate *isolate,
                                  int32_t id)
{
    struct v8_script *script = map_get_pointer(&scripts->known, isolate->serial, (uint32_t)id);
    if (script)
        return script;
    struct v8_heap *heap = scripts->isolates->heap;
    struct v8_script wanted = {.id = id};
    uint64_t object = v8_scripts_locate(scripts, isolate, &wanted);
    if (!object)
        return NULL;
    script = heap_allocate(1, sizeof(*script));
    *script = wanted;
    heap->has_failed = false;
    script->file = read_name(heap, object);
    read_lines(heap, object, script);
    /* The collector runs while this reads. */
    AUTO_FREE char *again = read_name(heap, object);
    if (heap->has_failed || strcmp(again, script->file) != 0 ||
        v8_scripts_locate(scripts, isolate, script) != object) {
        destroy_script(script);
        return NULL;
    }
    make_path(script->file, heap->layout.is_windows);
    script->module = module_of(script->file);
    scripts->size += sizeof(*script) + strlen(script->file) + strlen(script->module) +
                     script->line_starts.capacity * sizeof(uint32_t);
    map_put_pointer(&scripts->known, isolate->serial, (uint32_t)id, script);
    return script;
}

uint32_t v8_script_line(const struct v8_script *script, int32_t character)
{
    size_t low = 0;
    for (size_t high = character < 0 ? 0 : script->line_starts.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (script->line_starts.items[middle] <= (uint32_t)character)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (uint32_t)MAX((int64_t)low + script->first_line, 0) : 0;
}

void v8_scripts_deinit(struct v8_scripts *scripts)
{
    map_each (entry, &scripts->known)
        destroy_script(entry->pointer);
    map_deinit(&scripts->known);
    scripts->size = 0;
}
