/* The structs are those of metamodel.h, metamodelro.h, metamodelrw.h and stgpool.h, in
 * dotnet/runtime's src/coreclr/md/inc. The tables and their columns are those of ECMA-335, II.22.
 */
#include "runtime/dotnet/metadata.h"

enum table {
    TABLE_TYPE = 0x02,           /* TypeDef, II.22.37 */
    TABLE_METHOD_POINTER = 0x05, /* MethodPtr, which is the runtime's own */
    TABLE_METHOD = 0x06,         /* MethodDef, II.22.26 */
    TABLE_ASSEMBLY = 0x20,       /* II.22.2 */
    TABLE_NESTED = 0x29,         /* NestedClass, II.22.32 */
    TABLE_COUNT = 0x2d,
};

enum column {
    TYPE_FLAGS = 0,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_METHODS = 5,
    METHOD_POINTER_METHOD = 0,
    METHOD_NAME = 3,
    ASSEMBLY_MAJOR_VERSION = 1,
    ASSEMBLY_NAME = 7,
    NESTED_INNER = 0,
    NESTED_OUTER = 1,
};

enum {
    /* These lie before the table definitions of CMiniMdBase, and the masks after them. */
    ROW_COUNTS_DISTANCE = 192,
    TABLE_COUNT_DISTANCE = 8,
    MASKS_SIZE = 12,
    NEAREST_DEFINITIONS = 216,
    MAX_DEFINITIONS_OFFSET = 256,
    COLUMN_DEFINITION_SIZE = 3,
    /* In words: */
    MAX_DATABASE_OFFSET = 4,
    MAX_POOLS_OFFSET = 96,
    MIN_POOL = 5,
    MAX_POOL = 20,
    /* TypeAttributes, II.23.1.15: */
    VISIBILITY_MASK = 7,
    FIRST_NESTED_VISIBILITY = 2,
    MAX_NESTING = 32,
};

static uint64_t word_size(const struct metadata *metadata)
{
    return metadata->reader->pages.process->word_size;
}

static uint64_t word_at(const struct metadata *metadata, uint64_t address, uint64_t index)
{
    return pages_word(&metadata->reader->pages, address + index * word_size(metadata));
}

static uint32_t number_at(const struct metadata *metadata, uint64_t address, size_t size)
{
    return (uint32_t)pages_unsigned(&metadata->reader->pages, address, size);
}

static bool take_step(struct metadata *metadata)
{
    metadata->has_failed |= !metadata->reader->steps_left;
    metadata->reader->steps_left -= !metadata->has_failed;
    return !metadata->has_failed;
}

/* A CMiniTableDef has a pointer to its columns, their number, its key and the size of a row. */
static uint64_t definition_of(const struct metadata *metadata, uint64_t table)
{
    return metadata->definitions + 2 * table * word_size(metadata);
}

/* The definitions are recognised by the numbers of columns of the first tables. */
static bool find_definitions(struct metadata *metadata, uint64_t object)
{
    static const uint8_t column_counts[] = {5, 3, 6, 1, 3, 1, 6, 1, 3};
    for (uint64_t at = NEAREST_DEFINITIONS; object && at <= MAX_DEFINITIONS_OFFSET; at += 4) {
        metadata->definitions = object + at;
        if (number_at(metadata, metadata->definitions - TABLE_COUNT_DISTANCE, 4) != TABLE_COUNT)
            continue;
        size_t table = 0;
        while (table < COUNT_OF(column_counts) &&
               number_at(metadata, definition_of(metadata, table) + word_size(metadata), 1) ==
                   column_counts[table])
            table++;
        if (table == COUNT_OF(column_counts))
            return true;
    }
    return false;
}

static uint64_t end_of_base(const struct metadata *metadata)
{
    uint64_t end = definition_of(metadata, TABLE_COUNT) + MASKS_SIZE;
    return end + -end % word_size(metadata);
}

/* Each table has a RecordPool, and so the same pointer to virtual functions comes once for each. */
static bool are_pools(const struct metadata *metadata, uint64_t address, uint64_t words)
{
    uint64_t functions = word_at(metadata, address, 0);
    for (uint64_t table = 1; functions && table < TABLE_COUNT; table++) {
        if (word_at(metadata, address, table * words) != functions)
            return false;
    }
    return functions;
}

static bool find_pools(struct metadata *metadata)
{
    for (uint64_t at = 0; at < MAX_POOLS_OFFSET; at++) {
        metadata->tables = end_of_base(metadata) + at * word_size(metadata);
        for (uint64_t words = MIN_POOL; words <= MAX_POOL; words++) {
            if (!are_pools(metadata, metadata->tables, words))
                continue;
            metadata->pool_size = words * word_size(metadata);
            /* A pointer to a sorter for each table lies between. */
            metadata->strings = metadata->tables + TABLE_COUNT * (words + 1) * word_size(metadata);
            return true;
        }
    }
    return false;
}

bool metadata_open(struct metadata_reader *reader, uint64_t importer, struct metadata *metadata)
{
    *metadata = (struct metadata){.reader = reader};
    if (find_definitions(metadata, importer)) {
        metadata->tables = end_of_base(metadata);
        metadata->strings = metadata->tables + TABLE_COUNT * word_size(metadata);
        return true;
    }
    /* MDInternalRW only points to its database. */
    for (uint64_t at = 1; importer && at <= MAX_DATABASE_OFFSET; at++) {
        if (find_definitions(metadata, word_at(metadata, importer, at))) {
            reader->has_read_writable = true;
            return find_pools(metadata);
        }
    }
    return false;
}

/* A pool is a list of segments, each with its data, the next, its size and the size in use. */
static uint64_t find_in_pool(struct metadata *metadata, uint64_t pool, uint64_t offset)
{
    for (uint64_t segment = pool + word_size(metadata); segment && take_step(metadata);
         segment = word_at(metadata, segment, 1)) {
        uint32_t used = number_at(metadata, segment + 2 * word_size(metadata) + 4, 4);
        if (offset < used)
            return word_at(metadata, segment, 0) + offset;
        offset -= used;
    }
    metadata->has_failed = true;
    return 0;
}

static uint32_t count_rows(const struct metadata *metadata, enum table table)
{
    return number_at(metadata, metadata->definitions - ROW_COUNTS_DISTANCE + 4 * (uint64_t)table,
                     4);
}

/* Rows count from 1. */
static uint32_t read_cell(struct metadata *metadata, enum table table, uint32_t row,
                          enum column column)
{
    metadata->has_failed |= !row || row > count_rows(metadata, table);
    if (!take_step(metadata))
        return 0;
    uint64_t definition = definition_of(metadata, table);
    uint64_t offset =
        (uint64_t)(row - 1) * number_at(metadata, definition + word_size(metadata) + 2, 2);
    uint64_t address =
        metadata->pool_size
            ? find_in_pool(metadata, metadata->tables + table * metadata->pool_size, offset)
            : word_at(metadata, metadata->tables, table) + offset;
    /* A CMiniColDef has a type, an offset and a size. */
    uint64_t place = word_at(metadata, definition, 0) + (uint64_t)column * COLUMN_DEFINITION_SIZE;
    uint32_t size = number_at(metadata, place + 2, 1);
    struct cursor cell =
        pages_at(&metadata->reader->pages, address + number_at(metadata, place + 1, 1));
    uint32_t value = size == 2 ? cursor_u16(&cell) : cursor_u32(&cell);
    metadata->has_failed |= cell.failed || (size != 2 && size != 4);
    return value;
}

static bool append_cell(struct metadata *metadata, enum table table, uint32_t row,
                        enum column column, struct buffer *text)
{
    uint32_t offset = read_cell(metadata, table, row, column);
    uint64_t address = find_in_pool(metadata, metadata->strings, offset);
    metadata->has_failed |= !pages_append_string(&metadata->reader->pages, address, text);
    return !metadata->has_failed;
}

/* The last row whose cell is at most the value, or 0, in a column that is sorted. */
static uint32_t search(struct metadata *metadata, enum table table, enum column column,
                       uint32_t value)
{
    uint32_t low = 0;
    for (uint32_t high = count_rows(metadata, table); low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (read_cell(metadata, table, middle + 1, column) <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t metadata_major_version(struct metadata *metadata)
{
    return read_cell(metadata, TABLE_ASSEMBLY, 1, ASSEMBLY_MAJOR_VERSION);
}

uint32_t metadata_owner(struct metadata *metadata, uint32_t method, uint32_t claimed)
{
    uint32_t type = claimed ?: search(metadata, TABLE_TYPE, TYPE_METHODS, method);
    /* Methods that were not defined in the order of their types are listed through pointers. */
    uint32_t pointer_count = count_rows(metadata, TABLE_METHOD_POINTER);
    uint32_t first = read_cell(metadata, TABLE_TYPE, type, TYPE_METHODS);
    uint32_t end = type < count_rows(metadata, TABLE_TYPE)
                       ? read_cell(metadata, TABLE_TYPE, type + 1, TYPE_METHODS)
                       : (pointer_count ?: count_rows(metadata, TABLE_METHOD)) + 1;
    bool is_listed = !pointer_count && method >= first && method < end;
    for (uint32_t row = first; pointer_count && row < end && !is_listed && !metadata->has_failed;
         row++)
        is_listed = read_cell(metadata, TABLE_METHOD_POINTER, row, METHOD_POINTER_METHOD) == method;
    return is_listed && !metadata->has_failed ? type : 0;
}

bool metadata_append_assembly(struct metadata *metadata, struct buffer *text)
{
    return append_cell(metadata, TABLE_ASSEMBLY, 1, ASSEMBLY_NAME, text);
}

bool metadata_append_method(struct metadata *metadata, uint32_t row, struct buffer *text)
{
    return append_cell(metadata, TABLE_METHOD, row, METHOD_NAME, text);
}

/* A writable table may be out of order. */
static uint32_t find_outer_type(struct metadata *metadata, uint32_t inner)
{
    uint32_t row = search(metadata, TABLE_NESTED, NESTED_INNER, inner);
    if (!row || read_cell(metadata, TABLE_NESTED, row, NESTED_INNER) != inner) {
        row = 1;
        while (read_cell(metadata, TABLE_NESTED, row, NESTED_INNER) != inner &&
               !metadata->has_failed)
            row++;
    }
    return read_cell(metadata, TABLE_NESTED, row, NESTED_OUTER);
}

/* The escapes are those of TypeNameBuilder, in vm/typestring.cpp. */
static void append_simple_name(struct metadata *metadata, uint32_t row, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    append_cell(metadata, TABLE_TYPE, row, TYPE_NAMESPACE, &name);
    if (name.size)
        buffer_append_byte(&name, '.');
    append_cell(metadata, TABLE_TYPE, row, TYPE_NAME, &name);
    for (const char *at = buffer_string(&name); *at; at++) {
        if (strchr(",[]&*+\\", *at))
            buffer_append_byte(text, '\\');
        buffer_append_byte(text, (uint8_t)*at);
    }
}

bool metadata_append_type(struct metadata *metadata, uint32_t row, struct buffer *text)
{
    uint32_t rows[MAX_NESTING] = {row};
    size_t depth = 0;
    while ((read_cell(metadata, TABLE_TYPE, rows[depth], TYPE_FLAGS) & VISIBILITY_MASK) >=
           FIRST_NESTED_VISIBILITY) {
        if (++depth == MAX_NESTING)
            return false;
        rows[depth] = find_outer_type(metadata, rows[depth - 1]);
    }
    for (; depth; depth--) {
        append_simple_name(metadata, rows[depth], text);
        buffer_append_byte(text, '+');
    }
    append_simple_name(metadata, row, text);
    return !metadata->has_failed;
}
