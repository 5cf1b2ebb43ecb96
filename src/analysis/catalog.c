#include "analysis/catalog.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "analysis/system_code.h"
#include "base/intern.h"

struct builder {
    struct catalog *catalog;
    struct intern_table strings;
    struct map modules;    /* (kind, string) -> module */
    struct map parts;      /* (kind, the path's address) -> module */
    struct map by_name;    /* (module, string) -> function */
    struct map by_address; /* (module, the name's address) -> function; avoids hashing it again */
    struct map by_start;   /* (module, offset) -> function without a name */
};

/* Windows spells one file's path in several ways, as in C:\WINDOWS and C:\Windows. */
static uint32_t number_of_path(struct builder *builder, const struct module *module)
{
    AUTO_FREE char *path = heap_string(module->path);
    for (char *at = path; *at && module_is_pe(module); at++)
        *at = (char)tolower((unsigned char)*at);
    return intern_string(&builder->strings, path);
}

static uint32_t add_module(struct builder *builder, const struct module *module)
{
    struct catalog *catalog = builder->catalog;
    uint32_t path = number_of_path(builder, module);
    uint64_t number = map_get(&builder->modules, module->kind, path);
    if (!number) {
        const struct runtime_type *owner = module->runtime ? NULL : system_code_runtime_of(module);
        number = catalog->modules.count;
        map_put(&builder->modules, module->kind, path, number);
        array_push(&catalog->modules,
                   (struct catalog_module){
                       .name = *module->path ? module_name(module) : "[unknown]",
                       .path = module->path,
                       .kind = module->kind,
                       .runtime = module->runtime,
                       .system = system_code_includes(module),
                       .origin = (uint8_t)system_code_origin_of(module),
                       .interpreter = owner && owner->is_interpreter ? owner->module.runtime : 0});
    }
    return (uint32_t)number;
}

/* The jar, package or assembly that a location names. */
static uint32_t add_part(struct builder *builder, const char *path, const struct module *holder)
{
    uint64_t number = map_get(&builder->parts, holder->kind, (uintptr_t)path);
    if (!number) {
        number =
            add_module(builder, &(struct module){holder->kind, path, .runtime = holder->runtime});
        map_put(&builder->parts, holder->kind, (uintptr_t)path, number);
    }
    return (uint32_t)number;
}

/* Returns the catalog's number for each of the recording's modules. The caller frees it. */
static uint32_t *add_modules(struct builder *builder, const struct recording *recording)
{
    uint32_t *numbers = heap_allocate(recording->modules.count, sizeof(*numbers));
    array_push(&builder->catalog->modules, (struct catalog_module){0});
    for (size_t index = 1; index < recording->modules.count; index++)
        numbers[index] = add_module(builder, &recording->modules.items[index]);
    array_each (frame, &recording->frames) {
        for (uint32_t index = 0; index < frame->name.count; index++) {
            if (frame->name.locations[index].module)
                add_part(builder, frame->name.locations[index].module,
                         &recording->modules.items[frame->frame.module]);
        }
    }
    return numbers;
}

static uint32_t add_function(struct catalog *catalog, const char *name, uint32_t module)
{
    array_push(&catalog->functions, (struct function){name, &catalog->modules.items[module]});
    return (uint32_t)catalog->functions.count - 1;
}

static uint32_t named_function(struct builder *builder, uint32_t module, const char *name)
{
    uint64_t number = map_get(&builder->by_address, module, (uintptr_t)name);
    if (number)
        return (uint32_t)number;
    uint32_t string = intern_string(&builder->strings, name);
    number = map_get(&builder->by_name, module, string);
    if (!number) {
        number = add_function(builder->catalog, name, module);
        map_put(&builder->by_name, module, string, number);
    }
    map_put(&builder->by_address, module, (uintptr_t)name, number);
    return (uint32_t)number;
}

static uint32_t unnamed_function(struct builder *builder, uint32_t module, uint64_t start)
{
    struct catalog *catalog = builder->catalog;
    uint64_t number = map_get(&builder->by_start, module, start);
    if (!number) {
        AUTO_FREE char *name =
            heap_format("%s+0x%" PRIx64, catalog->modules.items[module].name, start);
        number = add_function(catalog, arena_copy(&catalog->storage, name, strlen(name)), module);
        map_put(&builder->by_start, module, start, number);
    }
    return (uint32_t)number;
}

static struct catalog_frame resolve(struct builder *builder, const struct frame_name *name,
                                    const struct module *holder, uint32_t holder_number)
{
    uint32_t module = holder_number;
    uint32_t count = MAX(name->count, 1);
    uint32_t *functions = arena_allocate(&builder->catalog->storage, count * sizeof(*functions));
    for (uint32_t index = 0; index < count; index++) {
        const char *text = name->count ? name->locations[index].function : "";
        const char *part = name->count ? name->locations[index].module : NULL;
        module = part ? add_part(builder, part, holder) : holder_number;
        functions[index] = *text ? named_function(builder, module, text)
                                 : unnamed_function(builder, module, name->start);
    }
    return (struct catalog_frame){.functions = functions, .count = count, .module = module};
}

void catalog_init(struct catalog *catalog, const struct recording *recording)
{
    static const char *const labels[FUNCTION_LABEL_COUNT] = {
        [FUNCTION_ROOT] = "[root]",
        [FUNCTION_TRUNCATED] = "[truncated]",
        [FUNCTION_NO_FRAMES] = "[no frames]",
        [FUNCTION_SYSTEM] = "[system]",
    };
    *catalog = (struct catalog){0};
    struct builder builder = {.catalog = catalog};
    AUTO_FREE uint32_t *modules = add_modules(&builder, recording);
    for (size_t label = 0; label < FUNCTION_LABEL_COUNT; label++)
        add_function(catalog, labels[label], 0);
    catalog->frames = heap_allocate(recording->frames.count, sizeof(*catalog->frames));
    for (size_t index = 1; index < recording->frames.count; index++) {
        const struct recorded_frame *frame = &recording->frames.items[index];
        const struct module *holder = &recording->modules.items[frame->frame.module];
        uint32_t number = modules[frame->frame.module];
        catalog->frames[index] = resolve(&builder, &frame->name, holder, number);
        struct catalog_module *module = &catalog->modules.items[number];
        module->advice = module->advice ?: symbol_advice_for(holder, &frame->name);
    }
    intern_deinit(&builder.strings);
    map_deinit(&builder.modules);
    map_deinit(&builder.parts);
    map_deinit(&builder.by_name);
    map_deinit(&builder.by_address);
    map_deinit(&builder.by_start);
}

void catalog_deinit(struct catalog *catalog)
{
    array_deinit(&catalog->modules);
    array_deinit(&catalog->functions);
    free(catalog->frames);
    arena_deinit(&catalog->storage);
}

int function_compare(const struct function *one, const struct function *other)
{
    int order = one == other ? 0 : strcmp(one->name, other->name);
    if (!order)
        order = COMPARE(one->module, other->module);
    return order ? order : COMPARE(one, other);
}
