/* The files that comments name are in src/coreclr of dotnet/runtime. Each table is written by a
 * class in tools/aot/ILCompiler.Compiler/Compiler/DependencyAnalysis. */
#include "format/clr/aot_methods.h"

#include "base/map.h"

enum {
    /* ReadyToRunHeader, in nativeaot/Runtime/inc/ModuleHeaders.h */
    SIGNATURE = 0x00525452,
    HEADER_BYTES = 16,
    ROW_BYTES = 24,
    ROW_TYPE = 1,
    DOTNET_8 = 9, /* its major versions */
    DOTNET_9 = 10,
    DOTNET_10 = 16,

    MAX_METHODS = 1 << 22,
};

/* 300 plus a ReflectionMapBlob, from tools/Common/Internal/Runtime/MetadataBlob.cs. */
enum section_id {
    SECTION_TYPE_MAP = 301,
    SECTION_INVOKE_MAP = 306,
    SECTION_REFERENCES = 308,
    SECTION_METADATA = 313,
    SECTION_STACK_TRACE_MAP = 327,
};

/* StackTraceDataCommand */
enum {
    UPDATES_TYPE = 1,
    UPDATES_NAME = 2,
    UPDATES_SIGNATURE = 4,
    UPDATES_GENERIC_SIGNATURE = 8,
};

/* InvokeTableFlags */
enum {
    HAS_METADATA_HANDLE = 4, /* from .NET 10 every entry has one */
    HAS_ENTRY_POINT = 0x20,
};

struct header {
    uint16_t version;
    uint16_t row_count;
};

struct section {
    uint64_t address;
    struct cursor bytes;
};

struct module_reader {
    const struct aot_image *image;
    uint64_t address;
    struct header header;
    struct aot_methods *methods;
};

static bool read_header(struct cursor bytes, struct header *header)
{
    uint32_t signature = cursor_u32(&bytes);
    header->version = cursor_u16(&bytes);
    cursor_bytes(&bytes, 6); /* its minor version and flags */
    header->row_count = cursor_u16(&bytes);
    uint8_t row_size = cursor_u8(&bytes);
    return signature == SIGNATURE && row_size == ROW_BYTES && cursor_u8(&bytes) == ROW_TYPE;
}

bool aot_is_header(struct cursor bytes)
{
    return read_header(bytes, &(struct header){0});
}

/* A row has an id, flags, and pointers to the start and the end. A missing section is empty. */
static struct section find_section(const struct module_reader *reader, enum section_id id)
{
    const struct aot_image *image = reader->image;
    for (uint64_t index = 0; index < reader->header.row_count; index++) {
        uint64_t row = reader->address + HEADER_BYTES + index * ROW_BYTES;
        struct cursor bytes = image->at(image, row);
        if (cursor_u32(&bytes) != id)
            continue;
        uint64_t start = image->pointer_at(image, row + 8);
        bytes = image->at(image, start);
        return (struct section){start,
                                cursor_slice(&bytes, image->pointer_at(image, row + 16) - start)};
    }
    return (struct section){0, cursor_over("", 0)};
}

/* It counts from its own address. `bytes` is a part of the section. */
static uint64_t read_relative_pointer(const struct section *section, struct cursor *bytes)
{
    uint64_t address = section->address + section->bytes.left - bytes->left;
    int32_t distance = (int32_t)cursor_u32(bytes);
    return bytes->failed ? 0 : address + (uint64_t)(int64_t)distance;
}

static void add(struct aot_methods *methods, struct aot_method method)
{
    if (method.start && method.type && method.name && methods->methods.count < MAX_METHODS)
        array_push(&methods->methods, method);
}

/* Each entry changes some fields of the one before. See StackTraceMethodMappingNode. */
static void read_stack_trace_map(const struct module_reader *reader)
{
    struct section section = find_section(reader, SECTION_STACK_TRACE_MAP);
    struct cursor bytes = section.bytes;
    struct aot_method method = {0};
    uint32_t claimed = cursor_u32(&bytes);
    for (uint32_t count = MIN(claimed, MAX_METHODS); count && !bytes.failed; count--) {
        uint8_t command = cursor_u8(&bytes);
        if (command & UPDATES_TYPE)
            method.type = cursor_u32(&bytes);
        if (command & UPDATES_NAME)
            method.name = aot_read_unsigned(&bytes);
        if (command & (UPDATES_SIGNATURE | UPDATES_GENERIC_SIGNATURE))
            aot_read_unsigned(&bytes);
        if (command & UPDATES_GENERIC_SIGNATURE)
            aot_read_unsigned(&bytes);
        method.start = read_relative_pointer(&section, &bytes);
        add(reader->methods, method);
    }
}

/* Lists a NativeHashtable: a byte that gives the number of buckets and the size of their offsets,
 * those offsets, and then for each entry a byte of its hash and the distance to it. */
struct table_reader {
    struct cursor table;
    struct cursor slots;
    size_t end;   /* of the slots, in the table */
    size_t count; /* of the entries so far; a sparse file's table can claim a terabyte */
};

static struct table_reader open_table(const struct module_reader *reader, enum section_id id)
{
    struct table_reader self = {.table = find_section(reader, id).bytes};
    uint8_t shape = cursor_u8(&self.table);
    size_t width = (size_t)1 << (shape & 3);
    struct cursor first = self.table;
    struct cursor last = self.table;
    cursor_bytes(&last, width << MIN(shape >> 2, 32));
    uint64_t start = cursor_unsigned(&first, width);
    self.end = cursor_unsigned(&last, width);
    self.slots = self.table;
    self.slots = cursor_slice(&self.slots, self.end);
    cursor_bytes(&self.slots, start);
    return self;
}

static bool next_entry(struct table_reader *self, struct cursor *entry)
{
    cursor_u8(&self->slots);
    uint64_t offset = self->end - self->slots.left;
    offset += (uint64_t)(int64_t)aot_read_signed(&self->slots);
    *entry = self->table;
    cursor_bytes(entry, offset);
    return !self->slots.failed && self->count++ < MAX_METHODS;
}

/* An entry gives an address by its index in a table. See ExternalReferencesTableNode. */
static uint64_t read_reference(const struct section *references, struct cursor *entry)
{
    struct cursor slot = references->bytes;
    cursor_bytes(&slot, aot_read_unsigned(entry) * (uint64_t)sizeof(int32_t));
    return entry->failed ? 0 : read_relative_pointer(references, &slot);
}

/* The methods that reflection can call are left out of the map for stack traces. Their type is
 * given by its MethodTable, which has no entry if it is an instance of a generic type. See
 * TypeMetadataMapNode and ReflectionInvokeMapNode. */
static void read_invoke_map(const struct module_reader *reader)
{
    struct section references = find_section(reader, SECTION_REFERENCES);
    CLEANUP(map_deinit) struct map types = {0};
    struct cursor entry;
    for (struct table_reader table = open_table(reader, SECTION_TYPE_MAP);
         next_entry(&table, &entry);) {
        uint64_t method_table = read_reference(&references, &entry);
        uint32_t type = aot_read_unsigned(&entry);
        if (method_table && type)
            map_put(&types, method_table, 0, type);
    }
    uint32_t needed =
        HAS_ENTRY_POINT | (reader->header.version < DOTNET_10 ? HAS_METADATA_HANDLE : 0);
    for (struct table_reader table = open_table(reader, SECTION_INVOKE_MAP);
         next_entry(&table, &entry);) {
        if ((aot_read_unsigned(&entry) & needed) != needed)
            continue;
        struct aot_method method;
        method.name =
            aot_metadata_method_name(&reader->methods->metadata, aot_read_unsigned(&entry));
        method.type = (uint32_t)map_get(&types, read_reference(&references, &entry), 0);
        method.start = read_reference(&references, &entry);
        add(reader->methods, method);
    }
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct aot_method *)left)->start,
                   ((const struct aot_method *)right)->start);
}

static void merge_duplicates(struct aot_methods *methods)
{
    array_sort(&methods->methods, compare_starts);
    struct aot_method *kept = methods->methods.items;
    size_t count = 0;
    array_each (method, &methods->methods) {
        if (!count || kept[count - 1].start != method->start)
            kept[count++] = *method;
        else if (kept[count - 1].type != method->type || kept[count - 1].name != method->name)
            kept[count - 1].type = 0;
    }
    methods->methods.count = count;
}

const char *aot_methods_init(struct aot_methods *methods, const struct aot_image *image,
                             uint64_t header)
{
    *methods = (struct aot_methods){0};
    struct module_reader reader = {image, header, .methods = methods};
    bool is_read = read_header(image->at(image, header), &reader.header);
    uint16_t version = reader.header.version;
    if (!is_read || (version != DOTNET_8 && version != DOTNET_9 && version != DOTNET_10))
        return "it is NativeAOT, but not of .NET 8 to 10, so only its symbols name its methods";
    methods->metadata = (struct aot_metadata){find_section(&reader, SECTION_METADATA).bytes,
                                              version < DOTNET_10 ? 8 : 7};
    read_stack_trace_map(&reader);
    bool has_stack_traces = methods->methods.count;
    read_invoke_map(&reader);
    merge_duplicates(methods);
    return has_stack_traces ? "it is NativeAOT"
                            : "it is NativeAOT, built with StackTraceSupport=false, so only its "
                              "symbols name most of its methods";
}

const char *aot_methods_find(const struct aot_methods *methods, uint64_t start, struct arena *arena)
{
    size_t count = array_count_up_to(&methods->methods, start);
    const struct aot_method *method = count ? &methods->methods.items[count - 1] : NULL;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!method || method->start != start ||
        !aot_metadata_append_name(&methods->metadata, method->type, method->name, &text))
        return NULL;
    return arena_copy(arena, text.bytes, text.size);
}

void aot_methods_deinit(struct aot_methods *methods)
{
    array_deinit(&methods->methods);
}
