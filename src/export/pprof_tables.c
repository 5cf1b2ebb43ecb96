#include "export/pprof_tables.h"

#include <string.h>

#include "base/glob.h"
#include "base/text.h"
#include "export/protobuf.h"

/* Field numbers in proto/profile.proto of google/pprof. */
enum {
    ID = 1, /* of a Mapping, a Location and a Function */
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINED = 10,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

#define MAPPING_SIZE (1ULL << 32)

struct mapping {
    uint32_t module; /* the recording's */
    uint32_t part;   /* the catalog's, which for generated code is a jar or an assembly */
    bool is_program;
    bool is_large;
    bool has_named;
    bool has_nameless;
    bool has_lines;
    bool has_inlined;
    uint64_t weight; /* of its costliest frame */
};

uint32_t pprof_tables_string(struct pprof_tables *tables, const char *text)
{
    size_t known = tables->strings.entries.count;
    uint32_t number = intern_string(&tables->strings, text);
    if (number > known) {
        CLEANUP(buffer_deinit) struct buffer visible = {0};
        text_append_visible(&visible, text);
        protobuf_move(tables->profile, PPROF_STRING, &visible);
    }
    return number;
}

/* Not by the process's name, which may be that of a link to the file. */
static bool is_program(const struct catalog_module *module)
{
    return module->kind == MODULE_NATIVE && !module->system && *module->name != '[' &&
           !glob_matches("*.so", module->name, false) &&
           !glob_matches("*.so.*", module->name, false) &&
           !glob_matches("*.dll", module->name, true);
}

/* pprof takes the first mapping for the program. */
static int compare_mappings(const void *left, const void *right)
{
    const struct mapping *one = left;
    const struct mapping *other = right;
    if (one->is_program != other->is_program)
        return COMPARE(other->is_program, one->is_program);
    if (one->weight != other->weight)
        return COMPARE(other->weight, one->weight);
    return one->module != other->module ? COMPARE(one->module, other->module)
                                        : COMPARE(one->part, other->part);
}

/* A recording has addresses as each module's file counts them, and not where it was loaded. pprof
 * takes those as they are from a mapping that spans all memory. It also expects no two modules to
 * share an address, so the others move to a range of their own if they fit in one. */
static void write_mapping(struct pprof_tables *tables, const struct mapping *mapping)
{
    const struct module *module = &tables->recording->modules.items[mapping->module];
    const struct catalog_module *part = &tables->catalog->modules.items[mapping->part];
    /* Generated code has no addresses to keep. */
    bool has_functions =
        module->kind == MODULE_JIT ||
        (tables->keeps_nameless_addresses ? !mapping->has_nameless : mapping->has_named);
    uint64_t start = mapping->is_large ? 0 : tables->starts.count * MAPPING_SIZE;
    array_push(&tables->starts, start);
    map_put(&tables->mappings, mapping->module, mapping->part, tables->starts.count);
    struct build_id_text id = module_is_pe(module) && module->build_id.size
                                  ? build_id_store_key(&module->build_id)
                                  : build_id_hex(&module->build_id);
    CLEANUP(buffer_deinit) struct buffer message = {0};
    protobuf_number(&message, ID, tables->starts.count);
    protobuf_number(&message, MAPPING_START, start);
    protobuf_number(&message, MAPPING_LIMIT, start ? start + MAPPING_SIZE : UINT64_MAX);
    protobuf_number(&message, MAPPING_FILE,
                    pprof_tables_string(tables, *part->path ? part->path : part->name));
    protobuf_number(&message, MAPPING_BUILD_ID, pprof_tables_string(tables, id.text));
    protobuf_number(&message, MAPPING_HAS_FUNCTIONS, has_functions);
    protobuf_number(&message, MAPPING_HAS_FILES, mapping->has_lines);
    protobuf_number(&message, MAPPING_HAS_LINES, mapping->has_lines);
    protobuf_number(&message, MAPPING_HAS_INLINED, mapping->has_inlined);
    protobuf_move(tables->profile, PPROF_MAPPING, &message);
}

static void describe_frame(struct mapping *mapping, const struct recorded_frame *frame)
{
    const struct frame_name *name = &frame->name;
    bool is_named = name->count && *name->locations[name->count - 1].function;
    mapping->is_large |= frame->frame.offset >= MAPPING_SIZE;
    mapping->has_named |= is_named;
    mapping->has_nameless |= !is_named;
    mapping->has_inlined |= name->count > 1;
    for (uint32_t index = 0; index < name->count; index++)
        mapping->has_lines |= name->locations[index].line != 0;
}

void pprof_tables_begin(struct pprof_tables *tables, const uint64_t *weights)
{
    CLEANUP(map_deinit) struct map places = {0};
    AUTO_ARRAY ARRAY(struct mapping) mappings = {0};
    for (size_t number = 1; number < tables->recording->frames.count; number++) {
        if (!weights[number])
            continue;
        const struct recorded_frame *frame = &tables->recording->frames.items[number];
        uint32_t part = tables->catalog->frames[number].module;
        size_t place = map_get(&places, frame->frame.module, part);
        if (!place || !mappings.items) {
            const struct catalog_module *module = &tables->catalog->modules.items[part];
            array_push(&mappings, (struct mapping){frame->frame.module, part,
                                                   .is_program = is_program(module)});
            place = mappings.count;
            map_put(&places, frame->frame.module, part, place);
        }
        struct mapping *mapping = &mappings.items[place - 1];
        describe_frame(mapping, frame);
        mapping->weight = MAX(mapping->weight, weights[number]);
    }
    array_sort(&mappings, compare_mappings);
    protobuf_move(tables->profile, PPROF_STRING, &(struct buffer){0});
    array_each (mapping, &mappings)
        write_mapping(tables, mapping);
}

void pprof_tables_deinit(struct pprof_tables *tables)
{
    intern_deinit(&tables->strings);
    intern_deinit(&tables->locations);
    map_deinit(&tables->functions);
    map_deinit(&tables->mappings);
    array_deinit(&tables->starts);
}

/* It gets no system name: where that equals the name, pprof cuts templates and arguments out. */
static uint64_t function_id(struct pprof_tables *tables, uint32_t function, const char *path)
{
    uint32_t file = pprof_tables_string(tables, path);
    uint64_t id = map_get(&tables->functions, function, file);
    if (id)
        return id;
    id = tables->functions.count + 1;
    map_put(&tables->functions, function, file, id);
    const char *name = tables->catalog->functions.items[function].name;
    CLEANUP(buffer_deinit) struct buffer message = {0};
    protobuf_number(&message, ID, id);
    protobuf_number(&message, FUNCTION_NAME, pprof_tables_string(tables, name));
    protobuf_number(&message, FUNCTION_FILE, file);
    protobuf_move(tables->profile, PPROF_FUNCTION, &message);
    return id;
}

static void add_line(struct pprof_tables *tables, struct buffer *location, uint32_t function,
                     const struct location *place)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    protobuf_number(&line, LINE_FUNCTION, function_id(tables, function, place ? place->file : ""));
    protobuf_number(&line, LINE_NUMBER, place ? place->line : 0);
    protobuf_move(location, LOCATION_LINE, &line);
}

uint32_t pprof_tables_location(struct pprof_tables *tables, uint32_t frame, const uint32_t *levels,
                               size_t count)
{
    uint32_t identity[1 + FRAME_MAX_LOCATIONS] = {frame};
    memcpy(identity + 1, levels, count * sizeof(*levels));
    size_t known = tables->locations.entries.count;
    uint32_t id = intern_bytes(&tables->locations, identity, (1 + count) * sizeof(*identity));
    if (id <= known)
        return id;
    const struct recorded_frame *recorded = &tables->recording->frames.items[frame];
    const struct catalog_frame *listed = &tables->catalog->frames[frame];
    uint64_t mapping = map_get(&tables->mappings, recorded->frame.module, listed->module);
    CLEANUP(buffer_deinit) struct buffer message = {0};
    protobuf_number(&message, ID, id);
    protobuf_number(&message, LOCATION_MAPPING, mapping);
    if (mapping && tables->recording->modules.items[recorded->frame.module].kind != MODULE_JIT)
        protobuf_number(&message, LOCATION_ADDRESS,
                        tables->starts.items[mapping - 1] + recorded->frame.offset);
    for (const uint32_t *level = levels; level < levels + count; level++) {
        uint32_t index = listed->count - 1 - *level;
        add_line(tables, &message, listed->functions[index],
                 recorded->name.count ? &recorded->name.locations[index] : NULL);
    }
    protobuf_move(tables->profile, PPROF_LOCATION, &message);
    return id;
}

uint32_t pprof_tables_label(struct pprof_tables *tables, uint32_t function)
{
    uint32_t identity[] = {0, function};
    size_t known = tables->locations.entries.count;
    uint32_t id = intern_bytes(&tables->locations, identity, sizeof(identity));
    if (id <= known)
        return id;
    CLEANUP(buffer_deinit) struct buffer message = {0};
    protobuf_number(&message, ID, id);
    add_line(tables, &message, function, NULL);
    protobuf_move(tables->profile, PPROF_LOCATION, &message);
    return id;
}
