#include "analysis/gc/gc_stacks.h"

#include "analysis/system_code.h"
#include "base/glob.h"
#include "runtime/runtime_type.h"

enum {
    IS_KNOWN = 1 << 7,  /* of a function */
    IS_NATIVE = 1 << 7, /* of a frame */
    STOPS = GC_ROLE_STALL | GC_ROLE_SAFEPOINT,
};

/* Of the runtime whose own code or class library the module is, or NULL. */
static const struct gc_code *code_of(const struct catalog_module *module)
{
    if (!module->name || !module->system)
        return NULL;
    const struct runtime_type *type = module->runtime ? runtime_type_by_number(module->runtime)
                                                      : runtime_type_by_library(module->name);
    type = type ? runtime_type_by_number(type->module.runtime) : NULL;
    return type ? type->gc_code : NULL;
}

uint8_t gc_stacks_roles_of(const struct function *function)
{
    const struct gc_code *code = code_of(function->module);
    if (!code)
        return 0;
    const char *name = function->name;
    return (glob_matches_any(code->workers, name, false) ? GC_ROLE_WORKER : 0) |
           (glob_matches_any(code->assists, name, false) ? GC_ROLE_ASSIST : 0) |
           (glob_matches_any(code->allocators, name, false) ? GC_ROLE_ALLOCATOR : 0) |
           (glob_matches_any(code->stalls, name, false) ? GC_ROLE_STALL : 0) |
           (glob_matches_any(code->safepoints, name, false) ? GC_ROLE_SAFEPOINT : 0);
}

/* `known` has the roles of the functions that have been asked about. */
static uint8_t roles_of_frame(const struct profile *profile, size_t number, uint8_t *known)
{
    const struct catalog *catalog = &profile->catalog;
    const struct catalog_frame *frame = &catalog->frames[number];
    const struct catalog_module *module = &catalog->modules.items[frame->module];
    const struct recorded_frame *own = &profile->recording->frames.items[number];
    uint8_t roles = 0;
    for (uint32_t index = 0; index < frame->count; index++) {
        uint32_t function = frame->functions[index];
        if (!known[function])
            known[function] = IS_KNOWN | gc_stacks_roles_of(&catalog->functions.items[function]);
        roles |= known[function] & ~IS_KNOWN;
    }
    const struct runtime_type *type = runtime_type_by_number(module->runtime);
    if (type && type->has_monitors && own->name.kind != CODE_STUB)
        return roles | GC_ROLE_MANAGED;
    bool is_unnamed =
        !own->name.count && own->frame.module &&
        system_code_has_monitors(&profile->recording->modules.items[own->frame.module]);
    return roles | (is_unnamed ? GC_ROLE_UNNAMED : 0) | (type ? 0 : IS_NATIVE);
}

uint8_t *gc_stacks_read(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    AUTO_FREE uint8_t *known = heap_allocate(profile->catalog.functions.count, 1);
    AUTO_FREE uint8_t *frames = heap_allocate(recording->frames.count, 1);
    for (size_t number = 1; number < recording->frames.count; number++)
        frames[number] = roles_of_frame(profile, number, known);
    uint8_t *nodes = heap_allocate(recording->stacks.count, 1);
    for (size_t number = 1; number < recording->stacks.count; number++) {
        uint8_t outer = nodes[recording->stacks.items[number].parent];
        uint8_t own = frames[recording->stacks.items[number].frame];
        if (own & GC_ROLE_MANAGED)
            outer &= (uint8_t)~GC_ROLE_UNNAMED;
        /* A runtime's own threads stop too, which delays no work of the program's. */
        if ((outer & GC_ROLE_WORKER) || ((own & IS_NATIVE) && !(outer & GC_ROLE_MANAGED)))
            own &= (uint8_t) ~(GC_ROLE_UNNAMED | STOPS);
        nodes[number] = outer | (own & (uint8_t)~IS_NATIVE);
    }
    return nodes;
}
