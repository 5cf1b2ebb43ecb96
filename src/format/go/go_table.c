/* The layouts are pcHeader, moduledata and functab in Go's src/runtime/symtab.go, _func in
 * runtime2.go, and inlinedCall in symtabinl.go. */
#include "format/go/go_table.h"

#include "format/go/go_version.h"

#define NO_FUNCTION_DATA UINT32_MAX

enum {
    /* The low byte of PCLnTabMagic in src/internal/abi/symtab.go. */
    MAGIC_1_18 = 0xf0,
    MAGIC_1_20 = 0xf1,
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,

    /* Words of moduledata. The fields before `gofunc` change from one release to the next. */
    MODULE_NAMES = 1,
    MODULE_LOWEST_ADDRESS = 20,
    MODULE_TEXT = 22,
    MODULE_FIRST_FUNCTION_DATA = 36,
    MODULE_LAST_FUNCTION_DATA = 52,

    MAX_CANDIDATES = 8,
    MAX_FUNCTIONS = 16 << 20,
    FUNCTIONS_SURVEYED = 4096, /* the runtime's come first */
    INLINE_TREES_CHECKED = 32,
    MAX_INLINING_DEPTH = 1024,
};

struct inlined_call {
    uint8_t id;
    uint32_t name;
    uint32_t call_offset; /* of an instruction whose position is that of the call */
};

static struct cursor from(struct cursor part, uint64_t offset)
{
    cursor_bytes(&part, offset);
    return part;
}

static uint32_t u32_at(struct cursor part, uint64_t offset)
{
    part = from(part, offset);
    return cursor_u32(&part);
}

static const char *string_at(struct cursor part, uint64_t offset)
{
    part = from(part, offset);
    return part.next ? cursor_string(&part) : "";
}

static uint32_t entry_of(const struct go_table *table, uint64_t index)
{
    return u32_at(table->functions, index * 8);
}

static bool read_function(const struct go_table *table, uint32_t index,
                          struct go_function *function, uint8_t *id)
{
    struct cursor record = from(table->functions, u32_at(table->functions, index * 8ULL + 4));
    uint32_t entry = cursor_u32(&record);
    function->start = table->text + entry;
    function->end = table->text + entry_of(table, index + 1ULL);
    function->name = cursor_u32(&record);
    cursor_bytes(&record, 8); /* args and deferreturn */
    function->frame_sizes = cursor_u32(&record);
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    uint64_t table_count = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    cursor_bytes(&record, table->is_since_1_20 ? 4 : 0); /* startLine */
    *id = cursor_u8(&record);
    function->is_wrapper = *id && *id == table->wrapper_id;
    function->flags = cursor_u8(&record);
    cursor_u8(&record);
    uint64_t data_count = cursor_u8(&record);
    struct cursor tables = cursor_slice(&record, table_count * 4);
    struct cursor data = cursor_slice(&record, data_count * 4);
    function->inline_indexes = u32_at(tables, PCDATA_INLINE_INDEX * 4ULL);
    function->inline_tree = data_count > FUNCDATA_INLINE_TREE
                                ? u32_at(data, FUNCDATA_INLINE_TREE * 4ULL)
                                : NO_FUNCTION_DATA;
    return !record.failed && entry == entry_of(table, index) && function->start < function->end;
}

bool go_table_get(const struct go_table *table, uint32_t index, struct go_function *function)
{
    uint8_t id;
    return index < table->count && read_function(table, index, function, &id);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint32_t low = 0;
    for (uint32_t high = table->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(entry_of(table, middle) <= address - table->text ? &low : &high) = middle;
    }
    return go_table_get(table, low, function) && address >= function->start &&
           address < function->end;
}

const char *go_table_name(const struct go_table *table, const struct go_function *function)
{
    return string_at(table->names, function->name);
}

/* Each row is a change of the value, zigzag-encoded, and the number of bytes that it holds for. */
static bool find_value(const struct go_table *table, uint32_t rows_offset, uint64_t offset,
                       int32_t *result)
{
    struct cursor rows = from(table->values, rows_offset);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0; rows_offset;) {
        uint32_t change = (uint32_t)cursor_uleb128(&rows);
        uint32_t length = (uint32_t)cursor_uleb128(&rows);
        if (rows.failed || (!change && end) || (!change && !length))
            return false;
        value += -(change & 1) ^ change >> 1;
        end += length;
        if (offset < end) {
            *result = (int32_t)value;
            return true;
        }
    }
    return false;
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t address, int32_t *size)
{
    return find_value(table, function->frame_sizes, address - function->start, size);
}

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
                              uint32_t index, struct inlined_call *call)
{
    uint64_t size = table->is_since_1_20 ? 16 : 20;
    struct cursor record = from(table->function_data, function->inline_tree + index * size);
    cursor_bytes(&record, table->is_since_1_20 ? 0 : 2);
    call->id = cursor_u8(&record);
    cursor_bytes(&record, table->is_since_1_20 ? 3 : 9);
    call->name = cursor_u32(&record);
    call->call_offset = cursor_u32(&record);
    /* A name starts after the NUL of the one before it. */
    return !record.failed && call->call_offset < function->end - function->start &&
           call->name < table->names.left && (!call->name || !table->names.next[call->name - 1]);
}

static void find_position(const struct go_table *table, const struct go_function *function,
                          uint64_t offset, struct go_location *location)
{
    int32_t file, line;
    if (!find_value(table, function->files, offset, &file) ||
        !find_value(table, function->lines, offset, &line) || file < 0 || line < 0)
        return;
    struct cursor slot = from(table->units, ((uint64_t)function->unit + (uint32_t)file) * 4);
    uint32_t name = cursor_u32(&slot);
    location->file = slot.failed ? "" : string_at(table->files, name);
    location->line = (uint32_t)line;
}

size_t go_table_locate(const struct go_table *table, const struct go_function *function,
                       uint64_t address, struct go_location *locations, size_t capacity)
{
    struct go_location own = {go_table_name(table, function), "", 0, function->is_wrapper};
    uint64_t offset = address - function->start;
    size_t count = 0;
    /* A call is listed after the one that it is inlined in, so the indexes fall. */
    int32_t limit = INT32_MAX, index;
    for (size_t depth = 0;
         find_value(table, function->inline_indexes, offset, &index) && index >= 0;
         depth++, limit = index) {
        struct inlined_call call;
        if (index >= limit || depth == MAX_INLINING_DEPTH ||
            !read_inlined_call(table, function, (uint32_t)index, &call)) {
            locations[0] = own;
            return 1;
        }
        if (count + 1 < capacity) {
            locations[count] = (struct go_location){string_at(table->names, call.name), "", 0,
                                                    call.id && call.id == table->wrapper_id};
            find_position(table, function, offset, &locations[count++]);
        }
        offset = call.call_offset;
    }
    find_position(table, function, offset, &own);
    locations[count] = own;
    return count + 1;
}

/* Releases number it differently, but every other id belongs to only a function or two. */
static uint8_t find_wrapper_id(const struct go_table *table)
{
    enum {
        MIN_WRAPPERS = 8
    };
    uint32_t counts[UINT8_MAX + 1] = {MIN_WRAPPERS};
    uint8_t best = 0, id;
    struct go_function function;
    for (uint32_t index = 0; index < MIN(table->count, (uint32_t)FUNCTIONS_SURVEYED); index++) {
        if (read_function(table, index, &function, &id) && id && ++counts[id] > counts[best])
            best = id;
    }
    return best;
}

static bool has_valid_inline_trees(const struct go_table *table)
{
    size_t checked = 0;
    uint32_t names = 0; /* zeros would pass for calls of the first function */
    struct go_function function;
    struct inlined_call call;
    for (uint32_t index = 0; index < FUNCTIONS_SURVEYED && checked < INLINE_TREES_CHECKED;
         index++) {
        if (!go_table_get(table, index, &function) || function.inline_tree == NO_FUNCTION_DATA)
            continue;
        if (!read_inlined_call(table, &function, 0, &call))
            return false;
        checked++;
        names |= call.name;
    }
    return names;
}

static uint64_t module_word(const struct binary_image *image, uint64_t module, uint64_t index)
{
    return image->read_pointer(image, module + index * image->word_size);
}

static void find_function_data(struct go_table *table, const struct binary_image *image,
                               uint64_t module)
{
    for (uint64_t word = MODULE_FIRST_FUNCTION_DATA; word <= MODULE_LAST_FUNCTION_DATA; word++) {
        table->function_data = binary_image_at(image, module_word(image, module, word));
        if (has_valid_inline_trees(table))
            return;
    }
    table->function_data = (struct cursor){0};
}

/* The header's own textStart is 0 from Go 1.26 on, so the module data is needed in any case. A Go
 * binary that is embedded in this one has a header too, but nothing here points to it. */
static bool read_module(struct go_table *table, const struct binary_image *image, uint64_t header,
                        uint64_t names)
{
    uint64_t module = 0;
    for (size_t tried = 0; tried < MAX_CANDIDATES; tried++) {
        module = image->find_pointer(image, header, module + 1);
        if (!module)
            return false;
        if (module_word(image, module, MODULE_NAMES) != names)
            continue;
        table->text = module_word(image, module, MODULE_TEXT);
        if (module_word(image, module, MODULE_LOWEST_ADDRESS) != table->text + entry_of(table, 0))
            continue;
        find_function_data(table, image, module);
        return true;
    }
    return false;
}

static bool read_header(struct go_table *table, const struct binary_image *image, uint64_t address)
{
    struct cursor all = binary_image_at(image, address), header = all;
    uint8_t magic = cursor_u8(&header);
    cursor_bytes(&header, 7);
    uint64_t count = cursor_unsigned(&header, image->word_size);
    cursor_bytes(&header, 2ULL * image->word_size); /* nfiles and textStart */
    *table = (struct go_table){.count = (uint32_t)count, .is_since_1_20 = magic == MAGIC_1_20};
    struct cursor *parts[] = {&table->names, &table->units, &table->files, &table->values};
    uint64_t names = cursor_unsigned(&header, image->word_size), start = names;
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        uint64_t end = cursor_unsigned(&header, image->word_size);
        struct cursor rest = from(all, start);
        *parts[index] = cursor_slice(&rest, end - start);
        if (rest.failed)
            return false;
        start = end;
    }
    table->functions = from(all, start);
    struct go_function first;
    if (header.failed || count > MAX_FUNCTIONS || table->functions.left < count * 8 + 4 ||
        !go_table_get(table, 0, &first) || !read_module(table, image, address, address + names))
        return false;
    table->wrapper_id = find_wrapper_id(table);
    return true;
}

static bool search(struct go_table *table, const struct binary_image *image, uint8_t magic,
                   uint64_t section)
{
    const uint8_t start[] = {magic, 0xff, 0xff, 0xff, 0, 0, 1, image->word_size};
    if (section) {
        struct cursor bytes = binary_image_at(image, section);
        return bytes.left >= sizeof(start) && memcmp(bytes.next, start, sizeof(start)) == 0 &&
               read_header(table, image, section);
    }
    struct image_pattern pattern = {start, sizeof(start), .alignment = image->word_size};
    uint64_t address = 0;
    for (size_t tried = 0; tried < MAX_CANDIDATES; tried++) {
        address = binary_image_search(image, pattern, address + 1);
        if (!address || read_header(table, image, address))
            return address;
    }
    return false;
}

struct error *go_table_init(struct go_table *table, const struct binary_image *image)
{
    /* Before 1.26, a C linker merges it into .data.rel.ro if it is position-independent. */
    uint64_t section = image->find_section ? image->find_section(image, ".gopclntab") : 0;
    bool is_read =
        search(table, image, MAGIC_1_20, section) || search(table, image, MAGIC_1_18, section);
    image->release_pages(image);
    if (is_read)
        return NULL;
    *table = (struct go_table){0};
    struct go_version version = go_version_of(image);
    if (!*version.text)
        return error_add(error_new("it was built by a Go older than 1.18"),
                         "build it with a later one");
    return error_add(
        error_new("its table of functions, from %s, is damaged or of an unknown format",
                  version.text),
        "build it without obfuscation, or use a later stackout");
}
