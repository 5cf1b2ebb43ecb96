#include "model/frame.h"

#include <stdio.h>

#include "base/compiler.h"
#include "base/cursor.h"
#include "base/glob.h"

static const struct {
    const char *key;
    const char *text;
} causes[UNNAMED_CAUSE_COUNT] = {
    [UNNAMED_PENDING] = {"pending", "the recording ended before they were named"},
    [UNNAMED_NO_SYMBOL] = {"no_symbol", "no symbol covers them"},
    [UNNAMED_NO_FILE] = {"no_file", "their binary could not be read; see the log"},
    [UNNAMED_KERNEL_HIDDEN] = {"kernel_hidden", "the kernel hides its addresses; see the log"},
    [UNNAMED_REPLACED] = {"replaced", "their code was gone, or may have been, when it was read"},
    [UNNAMED_JIT] = {"jit", "their code was generated at run time"},
    [UNNAMED_NO_MAPPING] = {"no_mapping", "they lie in no known code"},
    [UNNAMED_PARTIAL_PDB] = {"partial_pdb", "their PDB is a partial one, from /DEBUG:FASTLINK"},
    [UNNAMED_DAMAGED_PDB] = {"damaged_pdb", "their PDB is damaged; see the log"},
};

struct build_id_text build_id_hex(const struct build_id *id)
{
    struct build_id_text hex = {""};
    for (size_t index = 0; index < id->size; index++)
        snprintf(hex.text + 2 * index, 3, "%02x", id->bytes[index]);
    return hex;
}

struct build_id_text build_id_store_key(const struct build_id *id)
{
    static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    struct build_id_text key;
    for (size_t index = 0; index < COUNT_OF(guid_order); index++)
        snprintf(key.text + 2 * index, 3, "%02X", id->bytes[guid_order[index]]);
    struct cursor age = cursor_over(id->bytes + COUNT_OF(guid_order), sizeof(uint32_t));
    snprintf(key.text + 2 * COUNT_OF(guid_order), sizeof("FFFFFFFF"), "%X",
             (unsigned)cursor_u32(&age));
    return key;
}

const char *module_name(const struct module *module)
{
    const char *name = module->path;
    bool may_be_from_windows = module_is_pe(module) || module->runtime;
    for (const char *at = name; *at; at++) {
        if ((*at == '/' || (*at == '\\' && may_be_from_windows)) && at[1])
            name = at + 1;
    }
    return name;
}

const char *code_kind_key(enum code_kind kind)
{
    static const char *const keys[CODE_KIND_COUNT] = {
        [CODE_PLAIN] = "plain",       [CODE_INTERPRETED] = "interpreted",
        [CODE_COMPILED] = "compiled", [CODE_PRECOMPILED] = "precompiled",
        [CODE_STUB] = "stub",         [CODE_NATIVE_METHOD] = "native",
    };
    return keys[kind];
}

const char *unnamed_cause_key(enum unnamed_cause cause)
{
    return causes[cause].key;
}

const char *unnamed_cause_text(enum unnamed_cause cause)
{
    return causes[cause].text;
}

bool module_is_ngen(const struct module *module)
{
    const char *name = module_name(module);
    return glob_matches("*.ni.dll", name, true) || glob_matches("*.ni.exe", name, true);
}

static struct frame_name copy_unshared(struct frame_name name, struct arena *arena,
                                       struct text_keeper *keeper)
{
    struct location *locations = arena_allocate(arena, name.count * sizeof(*locations));
    for (uint32_t index = 0; index < name.count; index++) {
        const struct location *own = &name.locations[index];
        locations[index] =
            (struct location){keeper->keep(keeper, own->function), keeper->keep(keeper, own->file),
                              own->line, own->module ? keeper->keep(keeper, own->module) : NULL};
    }
    name.locations = locations;
    name.callee = name.callee ? keeper->keep(keeper, name.callee) : NULL;
    return name;
}

struct frame_name frame_name_copy(struct frame_name name, struct arena *arena,
                                  struct text_keeper *keeper)
{
    name = copy_unshared(name, arena, keeper);
    if (!name.shared)
        return name;
    struct shared_code shared = *name.shared;
    struct frame_name *functions = arena_allocate(arena, shared.count * sizeof(*functions));
    for (uint32_t index = 0; index < shared.count; index++)
        functions[index] = copy_unshared(shared.functions[index], arena, keeper);
    shared.functions = functions;
    name.shared = arena_copy(arena, &shared, sizeof(shared));
    return name;
}
