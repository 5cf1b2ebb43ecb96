/* Paths in comments are below OpenJDK's src/hotspot/share. */
#include "runtime/hotspot/methods.h"

#include "os/os.h"

#define DEFAULT_PACKAGE "[default package]"

enum {
    HAS_LINE_TABLE = 1, /* has_linenumber_table, in oops/constMethodFlags.hpp */
    LINE_ESCAPE = 0xff,
    MAX_LINE_TABLE_BYTES = 256 << 10,
};

/* Its texts are interned, as is the struct itself. */
struct class
{
    const char *name;
    const char *package;
    const char *file;
    uint64_t pool_length;
    uint64_t pool_cache;
};

static const char *intern(struct methods *methods, const char *text)
{
    return intern_get(&methods->texts, intern_string(&methods->texts, text));
}

static void name_class(struct methods *methods, char *path, const char *source, struct class *class)
{
    /* A hidden class has its address in its name, which would differ from run to run. */
    char *suffix = strstr(path, "+0x") ?: strstr(path, "/0x");
    if (suffix)
        *suffix = '\0';
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path) : 0;
    AUTO_FREE char *file = heap_format("%.*s%s", folder_length + !!slash, path, source);
    class->file = intern(methods, *source ? file : "");
    for (char *at = path; (at = strchr(at, '/'));)
        *at = '.';
    class->name = intern(methods, path);
    path[folder_length] = '\0';
    class->package = intern(methods, *path ? path : DEFAULT_PACKAGE);
}

static const struct class *find_class(struct methods *methods, uint64_t pool)
{
    const struct class *known = map_get_pointer(&methods->classes, pool, 0);
    if (known)
        return known;
    const struct vm *vm = methods->vm;
    const struct layout *layout = &vm->layout;
    struct cursor header = vm_copy(vm, pool, layout->pool_header_size.value, &methods->scratch);
    struct class class = {.pool_length = vm_field_of(header, layout->pool_length),
                          .pool_cache = vm_field_of(header, layout->pool_cache)};
    uint64_t holder = vm_field_of(header, layout->pool_class);
    uint64_t index = layout->pool_source.size ? vm_field_of(header, layout->pool_source)
                                              : vm_get(vm, holder, layout->class_source);
    CLEANUP(buffer_deinit) struct buffer source = {0};
    if (!vm_read_symbol(vm, vm_get(vm, holder, layout->class_name), &methods->scratch))
        return NULL;
    if (index >= class.pool_length || !vm_read_pool_text(vm, pool, index, &source))
        source.size = 0;
    name_class(methods, buffer_string(&methods->scratch), buffer_string(&source), &class);
    known = (const void *)intern_get(&methods->texts,
                                     intern_bytes(&methods->texts, &class, sizeof(class)));
    /* A class gets its cache only when it is linked. */
    if (class.pool_cache)
        map_put_pointer(&methods->classes, pool, 0, (void *)known);
    return known;
}

static uint32_t read_signed(const struct vm *vm, struct cursor *stream)
{
    uint32_t number = vm_read_number(vm, stream);
    return number >> 1 ^ -(number & 1);
}

/* A byte has 5 bits of the bytecode's delta and 3 of the line's, or else is an escape before two
 * numbers. See CompressedLineNumberReadStream in oops/method.cpp. */
static void read_lines(const struct vm *vm, struct cursor stream, struct method *method)
{
    struct line_start start = {0};
    for (uint8_t step; (step = cursor_u8(&stream));) {
        start.bytecode += step == LINE_ESCAPE ? read_signed(vm, &stream) : step >> 3U;
        start.line += step == LINE_ESCAPE ? read_signed(vm, &stream) : step & 7U;
        array_push(&method->lines, start);
    }
}

static bool read_method(struct methods *methods, uint64_t address, struct method *method)
{
    const struct vm *vm = methods->vm;
    const struct layout *layout = &vm->layout;
    uint64_t constant = vm_get(vm, address, layout->method_constant);
    uint64_t header_size = layout->constant_header_size.value;
    struct cursor header = vm_copy(vm, constant, header_size, &methods->scratch);
    uint64_t pool = vm_field_of(header, layout->constant_pool);
    uint64_t name_index = vm_field_of(header, layout->constant_name);
    uint64_t end = constant + vm_field_of(header, layout->constant_words) * vm->word_size;
    bool has_lines = vm_field_of(header, layout->constant_flags) & HAS_LINE_TABLE;
    method->bytecodes = constant + header_size;
    method->bytecode_size = (uint32_t)vm_field_of(header, layout->constant_code_size);
    uint64_t table = method->bytecodes + method->bytecode_size;
    const struct class *class = pool && table <= end ? find_class(methods, pool) : NULL;
    if (!class || name_index >= class->pool_length ||
        !vm_read_pool_text(vm, pool, name_index, &methods->scratch))
        return false;
    AUTO_FREE char *name = heap_format("%s.%s", class->name, buffer_string(&methods->scratch));
    method->location = (struct location){intern(methods, name), class->file, 0, class->package};
    method->pool_cache = class->pool_cache;
    uint64_t table_size = has_lines ? MIN(end - table, MAX_LINE_TABLE_BYTES) : 0;
    read_lines(vm, vm_copy(vm, table, table_size, &methods->scratch), method);
    return true;
}

static void destroy(struct method *method)
{
    if (!method)
        return;
    array_deinit(&method->lines);
    map_deinit(&method->tokens);
    free(method);
}

/* A cached class is known to hold only up to the last poll, and so is the method that uses it. */
static struct method *read_once(struct methods *methods, uint64_t address)
{
    struct unloading *unloading = methods->unloading;
    struct reuse_counters *counters = &unloading->methods;
    if (!validity_is_current(&methods->classes_validity, counters))
        map_deinit(&methods->classes);
    methods->classes_validity.frees = counters->frees.value;
    methods->classes_validity.allocations = counters->allocations.value;
    struct method *method = heap_allocate(1, sizeof(*method));
    validity_extend(&method->validity, counters, methods->vm, unloading->polled_at);
    if (!read_method(methods, address, method)) {
        destroy(method);
        return NULL;
    }
    method->validity.since = reuse_poll_frees(counters, methods->vm);
    return method;
}

static struct method *load(struct methods *methods, uint64_t address, struct method *old)
{
    methods->load_count++;
    struct method *method = read_once(methods, address);
    /* After a free, a cached class may have been joined to another class's method. */
    if (method && !validity_is_current(&methods->classes_validity, &methods->unloading->methods)) {
        destroy(method);
        method = read_once(methods, address);
    }
    if (!method)
        return NULL;
    if (old && old->location.function == method->location.function &&
        old->bytecodes == method->bytecodes)
        method->validity.since = old->validity.since;
    destroy(old);
    map_put_pointer(&methods->by_address, address, 0, method);
    return method;
}

static uint64_t read_pool_cache(const struct vm *vm, uint64_t address)
{
    const struct layout *layout = &vm->layout;
    uint64_t pool = vm_get(vm, vm_get(vm, address, layout->method_constant), layout->constant_pool);
    return vm_get(vm, pool, layout->pool_cache);
}

/* False if it must be read again. A `pool_cache` that is not 0 is the method's. */
static bool is_still_there(struct methods *methods, struct method *method, uint64_t address,
                           uint64_t pool_cache)
{
    const struct vm *vm = methods->vm;
    const struct reuse_counters *counters = &methods->unloading->methods;
    if (vm->time <= method->validity.until || validity_is_current(&method->validity, counters))
        return true;
    /* Until the first unloading only redefinition frees a method, and the pool cache shows that.
     * So a JVM that is warming up, and loads classes all the time, costs few reads. */
    if (counters->frees.value || !method->pool_cache ||
        (pool_cache ?: read_pool_cache(vm, address)) != method->pool_cache)
        return false;
    validity_extend(&method->validity, counters, vm, methods->unloading->polled_at);
    return true;
}

struct method *methods_find(struct methods *methods, uint64_t address, uint64_t pool_cache)
{
    struct method *method = map_get_pointer(&methods->by_address, address, 0);
    bool is_other = method && pool_cache && method->pool_cache != pool_cache;
    /* A class that an agent redefines is not counted as unloaded. */
    if (is_other)
        map_deinit(&methods->classes);
    if (!method || is_other || !is_still_there(methods, method, address, pool_cache))
        method = address && address % methods->vm->word_size == 0 ? load(methods, address, method)
                                                                  : NULL;
    if (method)
        method->found_at = methods->vm->time;
    bool is_right = method && method->validity.since <= methods->vm->time &&
                    (!pool_cache || method->pool_cache == pool_cache);
    return is_right ? method : NULL;
}

struct location method_location(const struct method *method, uint32_t bytecode)
{
    struct location location = method->location;
    uint32_t nearest = 0;
    array_each (start, &method->lines) {
        if (bytecode < method->bytecode_size && start->bytecode <= bytecode &&
            start->bytecode >= nearest) {
            nearest = start->bytecode;
            location.line = start->line;
        }
    }
    return location;
}

static bool is_worth_keeping(const struct methods *methods, const struct method *method,
                             uint64_t address, uint64_t now)
{
    return now <= method->found_at + SWEEP_IDLE_TIME &&
           (method->validity.frees == methods->unloading->methods.frees.value ||
            read_pool_cache(methods->vm, address) == method->pool_cache);
}

void methods_sweep(struct methods *methods)
{
    uint64_t now = live_now(methods->vm->process);
    if (!sweep_is_due(&methods->sweeps, methods->load_count, now))
        return;
    CLEANUP(map_deinit) struct map all = methods->by_address;
    struct intern_table texts = methods->texts;
    methods->by_address = (struct map){0};
    methods->texts = (struct intern_table){0};
    map_deinit(&methods->classes);
    map_each (entry, &all) {
        struct method *method = entry->pointer;
        if (!is_worth_keeping(methods, method, entry->first, now)) {
            destroy(method);
            continue;
        }
        struct location old = method->location;
        method->location =
            (struct location){intern(methods, old.function), intern(methods, old.file), 0,
                              intern(methods, old.module)};
        map_put_pointer(&methods->by_address, entry->first, 0, method);
    }
    intern_deinit(&texts);
    methods->load_count = methods->by_address.count;
    sweep_note_done(&methods->sweeps, methods->load_count, now);
}

void methods_deinit(struct methods *methods)
{
    map_each (entry, &methods->by_address)
        destroy(entry->pointer);
    map_deinit(&methods->by_address);
    map_deinit(&methods->classes);
    intern_deinit(&methods->texts);
    buffer_deinit(&methods->scratch);
}
