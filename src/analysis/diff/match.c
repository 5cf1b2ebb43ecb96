#include "analysis/diff/match.h"

#include <string.h>

#include "analysis/diff/names.h"

/* The modules of both recordings that are versions of one file. */
struct family {
    uint32_t build[DIFF_SIDES]; /* a string; 0 if unknown, or if the side has several */
    bool is_in[DIFF_SIDES];
    uint64_t frames[DIFF_SIDES];
    uint64_t named_frames[DIFF_SIDES];
    const struct catalog_module *module;
};

/* What the frames say of one of a catalog's functions. */
struct origin {
    uint32_t family;
    bool is_named;
    uint64_t start;
};

struct builder {
    struct diff_match *match;
    const struct profile *const *profiles;
    ARRAY(struct family) families; /* number 0 is the labels' */
    struct map family_by_name;
    struct map family_by_build;
    struct origin *origins[DIFF_SIDES];
    struct map by_key; /* (family and how it is known, string or offset) -> function */
};

enum known_by {
    BY_NAME,
    BY_OFFSET,
    BY_MODULE,
};

/* Offsets mean the same in two recordings only if this is the same, and not 0. */
static uint32_t build_of(struct builder *builder, const struct module *module)
{
    struct intern_table *strings = &builder->match->strings;
    if (module->kind != MODULE_NATIVE)
        return 0;
    if (module->build_id.size)
        return intern_bytes(strings, module->build_id.bytes, module->build_id.size);
    return module->stamp.time ? intern_bytes(strings, &module->stamp, sizeof(module->stamp)) : 0;
}

static uint32_t join_family(struct builder *builder, enum diff_side side,
                            const struct catalog_module *module, uint32_t build)
{
    AUTO_FREE char *stable = diff_names_module(module->name);
    uint32_t name = intern_string(&builder->match->strings, stable);
    uint64_t number = map_get(&builder->family_by_build, build, 0)
                          ?: map_get(&builder->family_by_name, name, module->kind);
    if (!number) {
        number = builder->families.count;
        array_push(&builder->families, (struct family){0});
        map_put(&builder->family_by_name, name, module->kind, number);
    }
    if (build)
        map_put(&builder->family_by_build, build, 0, number);
    struct family *family = &builder->families.items[number];
    family->build[side] = !family->is_in[side] || family->build[side] == build ? build : 0;
    family->is_in[side] = true;
    family->module = module;
    return (uint32_t)number;
}

static void scan_frames(struct builder *builder, enum diff_side side)
{
    const struct recording *recording = builder->profiles[side]->recording;
    const struct catalog *catalog = &builder->profiles[side]->catalog;
    struct origin *origins = heap_allocate(catalog->functions.count, sizeof(*origins));
    builder->origins[side] = origins;
    CLEANUP(map_deinit) struct map families = {0};
    for (size_t number = 1; number < recording->frames.count; number++) {
        const struct recorded_frame *frame = &recording->frames.items[number];
        for (uint32_t index = 0; index < catalog->frames[number].count; index++) {
            uint32_t function = catalog->frames[number].functions[index];
            const struct location *location =
                frame->name.count ? &frame->name.locations[index] : NULL;
            uint32_t holder = location && location->module ? 0 : frame->frame.module;
            uint32_t module = catalog_module_of(catalog, function);
            uint32_t family = (uint32_t)map_get(&families, module, holder);
            if (!family) {
                family = join_family(builder, side, &catalog->modules.items[module],
                                     build_of(builder, &recording->modules.items[holder]));
                map_put(&families, module, holder, family);
            }
            origins[function] =
                (struct origin){family, location && *location->function, frame->name.start};
            builder->families.items[family].frames[side]++;
            builder->families.items[family].named_frames[side] += origins[function].is_named;
        }
    }
}

/* A stripped library still names what it exports, so neither side need be all one way. */
static bool is_half_named(const struct family *family)
{
    double shares[DIFF_SIDES];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        if (!family->frames[side])
            return false;
        shares[side] = (double)family->named_frames[side] / (double)family->frames[side];
    }
    return MAX(shares[0], shares[1]) > 0.95 && MIN(shares[0], shares[1]) < 0.5;
}

static const char *keep(struct diff_match *match, const char *text)
{
    return intern_get(&match->strings, intern_string(&match->strings, text));
}

static uint32_t number_function(struct builder *builder, const struct function *function,
                                const struct origin *origin)
{
    struct diff_match *match = builder->match;
    const struct family *family = &builder->families.items[origin->family];
    bool is_same_build = family->build[0] && family->build[0] == family->build[1];
    enum known_by by = is_half_named(family) ? BY_MODULE
                       : origin->is_named    ? BY_NAME
                       : is_same_build       ? BY_OFFSET
                                             : BY_MODULE;
    AUTO_FREE char *name = by == BY_MODULE ? heap_format("%s+*", function->module->name)
                           : is_same_build ? heap_string(function->name)
                                           : diff_names_function(function->name);
    uint64_t scope = (uint64_t)origin->family << 2 | by;
    uint64_t key = by == BY_NAME     ? intern_string(&match->strings, name)
                   : by == BY_OFFSET ? origin->start
                                     : 0;
    uint64_t number = map_get(&builder->by_key, scope, key);
    if (!number) {
        number = match->functions.count;
        array_push(&match->functions, (struct diff_function){0});
        map_put(&builder->by_key, scope, key, number);
    }
    match->functions.items[number] =
        (struct diff_function){keep(match, name), function->module, by == BY_MODULE};
    return (uint32_t)number;
}

/* A program under another file name, or code that has moved to a library, has only its functions'
 * names to go by. */
static void pair_unmatched(struct builder *builder)
{
    struct diff_match *match = builder->match;
    AUTO_FREE uint8_t *sides = heap_allocate(match->functions.count, 1);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        for (size_t own = 0; own < builder->profiles[side]->catalog.functions.count; own++)
            sides[match->numbers[side][own]] |= 1U << side;
    }
    CLEANUP(map_deinit) struct map added = {0};
    for (size_t number = FUNCTION_LABEL_COUNT; number < match->functions.count; number++) {
        const struct diff_function *function = &match->functions.items[number];
        if (sides[number] == 1U << DIFF_AFTER)
            map_put(&added, (uintptr_t)function->name, function->module->kind, number);
    }
    for (size_t own = 0; own < builder->profiles[DIFF_BEFORE]->catalog.functions.count; own++) {
        uint32_t *number = &match->numbers[DIFF_BEFORE][own];
        const struct diff_function *function = &match->functions.items[*number];
        if (sides[*number] == 1U << DIFF_BEFORE)
            *number = (uint32_t)map_get(&added, (uintptr_t)function->name, function->module->kind)
                          ?: *number;
    }
}

void diff_match_init(struct diff_match *match, const struct profile *const profiles[DIFF_SIDES])
{
    *match = (struct diff_match){0};
    struct builder builder = {.match = match, .profiles = profiles};
    array_push(&builder.families, (struct family){0});
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        scan_frames(&builder, side);
    for (size_t label = 0; label < FUNCTION_LABEL_COUNT; label++) {
        const struct function *function = &profiles[DIFF_AFTER]->catalog.functions.items[label];
        array_push(&match->functions,
                   (struct diff_function){function->name, function->module, false});
    }
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct catalog *catalog = &profiles[side]->catalog;
        match->numbers[side] = heap_allocate(catalog->functions.count, sizeof(uint32_t));
        for (uint32_t own = 0; own < catalog->functions.count; own++)
            match->numbers[side][own] =
                own < FUNCTION_LABEL_COUNT
                    ? own
                    : number_function(&builder, &catalog->functions.items[own],
                                      &builder.origins[side][own]);
        free(builder.origins[side]);
    }
    pair_unmatched(&builder);
    array_each (family, &builder.families) {
        if (is_half_named(family))
            array_push(&match->half_named, family->module->name);
    }
    array_deinit(&builder.families);
    map_deinit(&builder.family_by_name);
    map_deinit(&builder.family_by_build);
    map_deinit(&builder.by_key);
}

void diff_match_deinit(struct diff_match *match)
{
    array_deinit(&match->functions);
    array_deinit(&match->half_named);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        free(match->numbers[side]);
    intern_deinit(&match->strings);
}
