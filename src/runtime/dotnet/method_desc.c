/* The structs are those of method.hpp, methodtable.h, ceeload.h, peassembly.h and peimage.h, in
 * dotnet/runtime's src/coreclr/vm. */
#include "runtime/dotnet/method_desc.h"

#include "base/utf16.h"

#define CORE_LIBRARY "System.Private.CoreLib"
#define STUB_PREFIX "IL_STUB_"

/* MethodDesc, and the MethodDescChunk that holds it, in vm/method.hpp. */
enum {
    METHOD_TOKEN = 0,
    METHOD_CHUNK_INDEX = 2,
    METHOD_FLAGS = 6,
    METHOD_FIXED_SIZE = 8,
    CLASSIFICATION_MASK = 7,
    CLASSIFICATION_INSTANTIATED = 5,
    CLASSIFICATION_DYNAMIC = 7,
    CHUNK_WORDS = 3,
    CHUNK_SIZE_WORD = 2, /* the size in a byte, the count in another, and then the token range */
    ROW_BITS = 24,
};

/* MethodTable, in vm/methodtable.h. Its pointers follow its numbers. */
enum {
    TYPE_FLAGS = 0,
    TYPE_SECOND_FLAGS = 8,
    TYPE_VIRTUAL_COUNT = 12,
    TYPE_POINTERS = 16,
    POINTER_PARENT = 0,
    POINTER_MODULE = 1,
    POINTER_CANONICAL = 3,
    POINTER_DICTIONARIES = 4,
    POINTER_END = 6,
    POINTER_TAGS = 3,
    FLAGS_GENERIC = 0x30,
    FLAGS_ARRAY_MASK = 0xc0000,
    FLAGS_ARRAY = 0x80000,
    FLAG_COMPONENT_SIZE_BIT = 31,
    /* Up to .NET 8: */
    SECOND_FLAGS_SLOTS_BEFORE_MODULE = 0xf,
    SECOND_FLAG_MODULE_OVERRIDE = 0x10,
    ROW_OVERFLOW = 0xffff,
    VIRTUALS_IN_A_CHUNK = 8,
};

/* SString, in inc/sstring.h. */
enum {
    STRING_FLAGS = 8,
    STRING_NUMBERS_SIZE = 12,
    REPRESENTATION_MASK = 7,
    REPRESENTATION_UTF16 = 4,
};

enum {
    MAX_STEPS_PER_NAME = 1 << 18,
    MAX_MODULE_NAME_OFFSET = 64,
    MAX_ASSEMBLY_OFFSET = 3,
    MAX_IMPORTER_OFFSET = 6,
    MAX_ANCESTORS = 64,
    MAX_TYPES_IN_A_NAME = 256,
    MAX_PERMANENT_MODULES = 1 << 14,
    MAX_NAME_BYTES = 16 << 10,
    MAX_PATH_LENGTH = 8 << 10,
    FILE_NAME_BYTES = 1024,
};

struct version_layout {
    uint8_t token_bits;   /* those that the MethodDesc holds; its chunk has the others */
    bool has_code_data;   /* a pointer that ends the MethodDesc */
    bool has_wide_row;    /* MethodTable has 24 bits for its row, and always points to its module */
    uint32_t collectible; /* among MethodTable's flags */
    uint32_t is_not_a_stub; /* among DynamicMethodDesc's flags */
};

/* By major version, from method.hpp and methodtable.h of each release. */
static const struct version_layout versions[] = {
    [6] = {14, false, false, 0x10000000, 0x20000}, [7] = {13, false, false, 0x10000000, 0x4000},
    [8] = {12, false, false, 0x10000000, 0x4000},  [9] = {12, true, true, 0x200000, 0x4000},
    [10] = {12, true, true, 0x200000, 0x4000},
};

struct name_reader {
    struct clr_layout *layout;
    struct metadata_reader *reader;
    uint64_t word_size;
    struct version_layout version;
    unsigned type_count;
    bool may_be_freed;
};

static uint32_t number_at(const struct name_reader *self, uint64_t address, size_t size)
{
    return (uint32_t)pages_unsigned(&self->reader->pages, address, size);
}

static uint64_t word_at(const struct name_reader *self, uint64_t address, uint64_t index)
{
    return address ? pages_word(&self->reader->pages, address + index * self->word_size) : 0;
}

static uint64_t type_pointer(const struct name_reader *self, uint64_t type, uint64_t index)
{
    return type ? word_at(self, type + TYPE_POINTERS, index) : 0;
}

/* 0 if the method does not lie inside what would be its chunk. */
static uint64_t chunk_of(const struct name_reader *self, uint64_t method)
{
    uint32_t index = number_at(self, method + METHOD_CHUNK_INDEX, 1);
    uint64_t chunk = method - (CHUNK_WORDS + index) * self->word_size;
    bool is_inside = index <= number_at(self, chunk + CHUNK_SIZE_WORD * self->word_size, 1);
    return method && method % self->word_size == 0 && is_inside ? chunk : 0;
}

/* A Module has its own copy of its assembly's name, which must agree with its metadata. */
static bool open_module(const struct name_reader *self, uint64_t module, struct metadata *metadata)
{
    const struct clr_layout *layout = self->layout;
    uint64_t assembly = word_at(self, module, layout->module_assembly);
    CLEANUP(buffer_deinit) struct buffer own = {0};
    CLEANUP(buffer_deinit) struct buffer listed = {0};
    return metadata_open(self->reader, word_at(self, assembly, layout->assembly_importer),
                         metadata) &&
           metadata_append_assembly(metadata, &listed) && listed.size &&
           pages_append_string(&self->reader->pages, word_at(self, module, layout->module_name),
                               &own) &&
           strcmp(buffer_string(&own), buffer_string(&listed)) == 0;
}

static uint32_t find_version(const struct name_reader *self, uint64_t core_library)
{
    struct clr_layout *layout = self->layout;
    for (unsigned distance = 1; distance <= MAX_ASSEMBLY_OFFSET; distance++) {
        layout->module_assembly = layout->module_name + distance;
        for (unsigned importer = 1; importer <= MAX_IMPORTER_OFFSET; importer++) {
            layout->assembly_importer = importer;
            struct metadata metadata;
            if (open_module(self, core_library, &metadata))
                return metadata_major_version(&metadata);
        }
    }
    return 0;
}

void clr_layout_detect(struct clr_layout *layout, struct metadata_reader *reader, uint64_t method)
{
    struct name_reader self = {layout, reader, .word_size = reader->pages.process->word_size};
    reader->steps_left = MAX_STEPS_PER_NAME;
    uint64_t type = word_at(&self, chunk_of(&self, method), 0);
    for (unsigned count = 0; count < MAX_ANCESTORS && type_pointer(&self, type, POINTER_PARENT);
         count++)
        type = type_pointer(&self, type, POINTER_PARENT);
    uint64_t module = type_pointer(&self, type, POINTER_MODULE);
    for (unsigned index = 0; module && index < MAX_MODULE_NAME_OFFSET && !layout->version;
         index++) {
        layout->module_name = index;
        if (strcmp(pages_string(&reader->pages, word_at(&self, module, index)), CORE_LIBRARY) == 0)
            layout->version = find_version(&self, module);
    }
    if (layout->version)
        map_put(&layout->permanent_modules, module, 0, true);
}

void clr_layout_deinit(struct clr_layout *layout)
{
    map_deinit(&layout->permanent_modules);
}

/* The module that defines the type. Up to .NET 8 a type points to the module that holds its memory,
 * and has the other in the next free one of its optional slots if the two differ. */
static uint64_t module_of(const struct name_reader *self, uint64_t type)
{
    if (self->version.has_wide_row)
        return type_pointer(self, type, POINTER_MODULE);
    uint64_t canonical = type_pointer(self, type, POINTER_CANONICAL);
    type = canonical & POINTER_TAGS ? canonical & ~(uint64_t)POINTER_TAGS : type;
    uint32_t flags = number_at(self, type + TYPE_SECOND_FLAGS, 2);
    if (!(flags & SECOND_FLAG_MODULE_OVERRIDE))
        return type_pointer(self, type, POINTER_MODULE);
    /* Two slots are part of the struct, and the others follow the pointers to its virtual methods.
     * Only a generic type has this one, and its dictionaries take the first. */
    uint64_t slot = (uint64_t)__builtin_popcount(flags & SECOND_FLAGS_SLOTS_BEFORE_MODULE);
    uint64_t chunk_count =
        (number_at(self, type + TYPE_VIRTUAL_COUNT, 2) + VIRTUALS_IN_A_CHUNK - 1) /
        VIRTUALS_IN_A_CHUNK;
    slot += POINTER_DICTIONARIES;
    return type_pointer(self, type, slot < POINTER_END ? slot : slot + chunk_count);
}

/* 0 if it is too large for its field. */
static uint32_t row_of(const struct name_reader *self, uint64_t type)
{
    uint32_t flags = number_at(self, type + TYPE_SECOND_FLAGS, 4);
    if (self->version.has_wide_row)
        return flags >> (32 - ROW_BITS);
    return flags >> 16 == ROW_OVERFLOW ? 0 : flags >> 16;
}

static bool is_collectible(const struct name_reader *self, uint64_t type)
{
    return type & POINTER_TAGS || number_at(self, type + TYPE_FLAGS, 4) & self->version.collectible;
}

/* Code belongs to a canonical instantiation, whose arguments are value types or System.__Canon, and
 * never arrays or pointers. */
/* NOLINTNEXTLINE(misc-no-recursion): type_count bounds it. */
static bool append_type(struct name_reader *self, uint64_t type, uint32_t row, struct buffer *text)
{
    uint32_t flags = number_at(self, type + TYPE_FLAGS, 4);
    struct metadata metadata;
    if (type & POINTER_TAGS || (flags & FLAGS_ARRAY_MASK) == FLAGS_ARRAY ||
        ++self->type_count > MAX_TYPES_IN_A_NAME || text->size > MAX_NAME_BYTES ||
        !open_module(self, module_of(self, type), &metadata) ||
        !metadata_append_type(&metadata, row, text))
        return false;
    if (flags >> FLAG_COMPONENT_SIZE_BIT || !(flags & FLAGS_GENERIC))
        return true;
    /* GenericsDictInfo precedes the dictionaries. The type's own is the last, after its bases'. */
    uint64_t dictionaries = type_pointer(self, type, POINTER_DICTIONARIES);
    uint32_t dictionary_count = number_at(self, dictionaries - 4, 2);
    uint32_t count = dictionary_count ? number_at(self, dictionaries - 2, 2) : 0;
    for (uint32_t index = 0; index < count; index++) {
        uint64_t argument = word_at(self, word_at(self, dictionaries, dictionary_count - 1), index);
        buffer_append_byte(text, index ? ',' : '[');
        if (!append_type(self, argument, row_of(self, argument), text))
            return false;
    }
    buffer_append_byte(text, ']');
    return count;
}

/* Where the fields of the method's subclass of MethodDesc begin. */
static uint64_t extension_of(const struct name_reader *self, uint64_t method)
{
    return method + METHOD_FIXED_SIZE + self->version.has_code_data * self->word_size;
}

/* InstantiatedMethodDesc has one word, its dictionary, its flags and the number of its arguments.
 */
static bool has_collectible_argument(const struct name_reader *self, uint64_t method)
{
    uint64_t extension = extension_of(self, method);
    uint32_t count = number_at(self, extension + 2 * self->word_size + 2, 2);
    for (uint32_t index = 0; index < MIN(count, MAX_TYPES_IN_A_NAME); index++) {
        if (is_collectible(self, word_at(self, word_at(self, extension, 1), index)))
            return true;
    }
    return count > MAX_TYPES_IN_A_NAME;
}

static bool append_declared(struct name_reader *self, uint64_t method, uint64_t chunk,
                            struct buffer *text)
{
    uint64_t type = word_at(self, chunk, 0);
    uint64_t module = module_of(self, type);
    unsigned bits = self->version.token_bits;
    uint32_t range = number_at(self, chunk + CHUNK_SIZE_WORD * self->word_size + 2, 2);
    uint32_t row = (range << bits | number_at(self, method + METHOD_TOKEN, 2) % (1U << bits)) %
                   (1U << ROW_BITS);
    struct metadata metadata;
    if (!open_module(self, module, &metadata) ||
        !append_type(self, type, metadata_owner(&metadata, row, row_of(self, type)), text))
        return false;
    buffer_append_byte(text, '.');
    if (!metadata_append_method(&metadata, row, text))
        return false;
    self->may_be_freed = is_collectible(self, type);
    if (!self->may_be_freed && self->layout->permanent_modules.count < MAX_PERMANENT_MODULES)
        map_put(&self->layout->permanent_modules, module, 0, true);
    if ((number_at(self, method + METHOD_FLAGS, 2) & CLASSIFICATION_MASK) ==
        CLASSIFICATION_INSTANTIATED)
        self->may_be_freed |= has_collectible_argument(self, method);
    return true;
}

static bool is_stub(struct buffer *name)
{
    return strncmp(buffer_string(name), STUB_PREFIX, strlen(STUB_PREFIX)) == 0;
}

/* DynamicMethodDesc has a signature, its size, flags, a name and a resolver. The flags come last in
 * 32-bit .NET 6. */
static bool append_dynamic(struct name_reader *self, uint64_t method, uint64_t module,
                           struct buffer *text)
{
    uint64_t after_size = extension_of(self, method) + self->word_size + 4;
    bool are_flags_last = self->word_size == 4 && self->layout->version == 6;
    uint64_t name = word_at(self, after_size + (are_flags_last ? 0 : 4), 0);
    uint32_t flags = number_at(self, after_size + (are_flags_last ? 8 : 0), 4);
    if (!pages_append_string(&self->reader->pages, name, text) || !text->size)
        return false;
    self->may_be_freed = flags & self->version.is_not_a_stub || !is_stub(text) ||
                         !map_get(&self->layout->permanent_modules, module, 0);
    return true;
}

/* A PEImage begins with its path. Only the end of that is read. */
static void append_file_name(const struct name_reader *self, uint64_t image, struct buffer *text)
{
    uint32_t size = image ? number_at(self, image, 4) : 0;
    uint64_t pointer = image + STRING_NUMBERS_SIZE + STRING_NUMBERS_SIZE % self->word_size;
    if (!size || size > MAX_PATH_LENGTH)
        return;
    uint32_t skipped = size - MIN(size, FILE_NAME_BYTES);
    struct cursor bytes = pages_at(&self->reader->pages, word_at(self, pointer, 0) + skipped);
    bytes = cursor_slice(&bytes, size - skipped);
    CLEANUP(buffer_deinit) struct buffer path = {0};
    if ((number_at(self, image + STRING_FLAGS, 4) & REPRESENTATION_MASK) == REPRESENTATION_UTF16)
        utf16_append(&bytes, &path);
    else
        buffer_append_text(&path, cursor_string(&bytes));
    const char *name = buffer_string(&path);
    for (const char *at = name; *at; at++)
        name = *at == '\\' || *at == '/' ? at + 1 : name;
    buffer_append_text(text, name);
}

/* Its file's name, or without a file its assembly's. */
static bool append_module(const struct name_reader *self, uint64_t module, struct buffer *text)
{
    struct metadata metadata;
    if (!open_module(self, module, &metadata))
        return false;
    uint64_t assembly = word_at(self, module, self->layout->module_assembly);
    append_file_name(self, word_at(self, assembly, 1), text);
    return text->size || metadata_append_assembly(&metadata, text);
}

static struct method_name read_name(struct clr_layout *layout, struct metadata_reader *reader,
                                    uint64_t method)
{
    struct name_reader self = {layout, reader, reader->pages.process->word_size,
                               .version = versions[layout->version]};
    reader->steps_left = MAX_STEPS_PER_NAME;
    uint64_t chunk = chunk_of(&self, method);
    uint64_t module = module_of(&self, word_at(&self, chunk, 0));
    bool is_dynamic = (number_at(&self, method + METHOD_FLAGS, 2) & CLASSIFICATION_MASK) ==
                      CLASSIFICATION_DYNAMIC;
    CLEANUP(buffer_deinit) struct buffer function = {0};
    CLEANUP(buffer_deinit) struct buffer file = {0};
    if (!append_module(&self, module, &file) ||
        !(is_dynamic ? append_dynamic(&self, method, module, &function)
                     : append_declared(&self, method, chunk, &function)))
        return (struct method_name){0};
    return (struct method_name){heap_string(buffer_string(&function)),
                                heap_string(buffer_string(&file)),
                                is_stub(&function) ? CODE_STUB : CODE_COMPILED, self.may_be_freed};
}

struct method_name method_desc_name(struct clr_layout *layout, struct metadata_reader *reader,
                                    uint64_t method)
{
    if (!clr_layout_is_supported(layout))
        return (struct method_name){0};
    reader->has_read_writable = false;
    struct method_name name = read_name(layout, reader, method);
    if (!reader->has_read_writable)
        return name;
    /* Writable tables move when they outgrow their columns, so a second read must agree. */
    struct metadata_reader fresh = {.pages.process = reader->pages.process};
    CLEANUP(method_name_deinit) struct method_name again = read_name(layout, &fresh, method);
    pages_deinit(&fresh.pages);
    if (name.function && (!again.function || strcmp(name.function, again.function) != 0))
        method_name_deinit(&name);
    return name;
}

bool method_table_append_name(struct clr_layout *layout, struct metadata_reader *reader,
                              uint64_t type, struct buffer *text)
{
    if (!type || !clr_layout_is_supported(layout))
        return false;
    struct name_reader self = {layout, reader, reader->pages.process->word_size,
                               .version = versions[layout->version]};
    reader->steps_left = MAX_STEPS_PER_NAME;
    return append_type(&self, type, row_of(&self, type), text);
}

void method_name_deinit(struct method_name *name)
{
    free(name->function);
    free(name->module);
    *name = (struct method_name){0};
}
